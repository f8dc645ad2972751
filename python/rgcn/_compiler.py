"""Compiling, and looking at the result."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from . import _native


class CompileError(Exception):
    """An input cannot be compiled. Each part of the place is None if it is not known."""

    message: str = ""
    file: str | None = None
    line: int | None = None
    column: int | None = None
    #: The place in the program that the IR was made from, if the IR has debug locations.
    origin: str | None = None


@dataclass(frozen=True)
class Argument:
    """An explicit argument of a kernel, and where it lies in the argument block."""

    name: str
    offset: int
    size: int
    kind: Literal["value", "buffer", "local"]


@dataclass(frozen=True, kw_only=True)
class Kernel:
    """What a kernel needs.

    `occupancy` is the number of waves that fit on one SIMD. With `uses_dynamic_stack`, a launch must add room for the
    stack to `scratch_bytes`.
    """

    name: str
    arguments: tuple[Argument, ...]
    kernarg_bytes: int
    sgprs: int
    vgprs: int
    agprs: int
    lds_bytes: int
    scratch_bytes: int
    max_work_group_size: int
    required_work_group_size: tuple[int, int, int] | None
    occupancy: int
    uses_dynamic_stack: bool = False
    wave_size: int = 64
    kind: Literal["normal", "init", "fini"] = "normal"


@dataclass(frozen=True)
class CodeObject:
    """An HSA code object. `data` is the file that a runtime loads, and `kernels` has its kernels by name."""

    data: bytes = field(repr=False)
    kernels: dict[str, Kernel] = field(hash=False)

    def __bytes__(self) -> bytes:
        return self.data


class Compiler:
    """Compiles for one target, such as "gfx1100" or "gfx90a:xnack-". The options are those of the command.

    A source is LLVM IR as text or bitcode, SPIR-V, or rgcn's IR, and errors cite its `name`. Any number of
    threads may share a compiler, and it releases the GIL. A bad target or option raises ValueError.

    `specialize` maps SPIR-V's constant ids to an int, a bool or a NumPy scalar, or to the command's spelling,
    such as "0.5f32". `limits` maps names such as "nesting" to numbers.
    """

    def __init__(
        self,
        target: str,
        *,
        mattr: str = "",
        opt_level: Literal[0, 2] = 2,
        fp_contract: Literal["off", "on", "fast"] = "on",
        f32_denormals: Literal["keep", "flush"] | None = None,
        min_waves: int | None = None,
        dynamic_lds: int = 0,
        code_object_version: Literal[5, 6] | None = None,
        address_spaces: Literal["amdgpu", "spir"] = "amdgpu",
        all_kernels: bool = False,
        line_tables: bool = False,
        threads: int = 1,
        link: Iterable[str | os.PathLike[str]] = (),
        specialize: Mapping[int, Any] | None = None,
        limits: Mapping[str, int] | None = None,
    ) -> None:
        given = {
            "mattr": mattr,
            "opt-level": opt_level,
            "fp-contract": fp_contract,
            "f32-denormals": f32_denormals,
            "min-waves": min_waves,
            "dynamic-lds": dynamic_lds,
            "code-object-version": code_object_version,
            "address-spaces": address_spaces,
            "all-kernels": "true" if all_kernels else "false",
            "line-tables": "true" if line_tables else "false",
            "threads": threads,
        }
        settings = [(name, str(value)) for name, value in given.items() if value is not None]
        settings += [("specialize", f"{key}={_constant(value)}") for key, value in (specialize or {}).items()]
        settings += [("limit", f"{key.replace('_', '-')}={value}") for key, value in (limits or {}).items()]
        paths = [link] if isinstance(link, str | os.PathLike) else link
        libraries = [(os.fspath(path), Path(path).read_bytes()) for path in paths]
        self._options = _native.Options(target, settings, libraries)

    def fingerprint(self) -> str:
        """A text that changes with rgcn's version and the options. With a source, it makes a cache key."""
        return self._options.fingerprint()

    def compile(self, source: str | bytes, *, name: str | None = None) -> CodeObject:
        """A code object that is ready to load."""
        data, kernels, _ = self._run(source, name, "hsaco")
        return _code_object(data, kernels)

    def _compile_and_list(self, source: str | bytes) -> tuple[CodeObject, str]:
        data, kernels, listing = self._run(source, None, "listed")
        return _code_object(data, kernels), listing

    def relocatable(self, source: str | bytes, *, name: str | None = None) -> bytes:
        """A relocatable object, for a linker."""
        return self._run(source, name, "obj")[0]

    def assembly(self, source: str | bytes, *, name: str | None = None) -> str:
        """A listing that LLVM's assembler takes."""
        return self._run(source, name, "asm")[0].decode()

    def ir(self, source: str | bytes, *, name: str | None = None) -> str:
        """rgcn's IR after optimisation."""
        return self._run(source, name, "ir")[0].decode()

    def _run(
        self, source: str | bytes, name: str | None, emit: str
    ) -> tuple[bytes, list[dict[str, Any]], str]:
        contents = source.encode() if isinstance(source, str) else bytes(memoryview(source))
        try:
            return self._options.compile(contents, name, emit)
        except _native.Rejected as rejected:
            error = CompileError(rejected.args[0])
            error.message, error.file, error.line, error.column, error.origin = rejected.args[1:]
            raise error from None


def _code_object(data: bytes, kernels: list[dict[str, Any]]) -> CodeObject:
    for fields in kernels:
        fields["arguments"] = tuple(Argument(*argument) for argument in fields["arguments"])
    return CodeObject(data, {fields["name"]: Kernel(**fields) for fields in kernels})


def _constant(value: Any) -> str:
    """A specialisation constant as the command spells it."""
    if isinstance(value, str):
        return value
    if isinstance(value, int):
        return str(int(value))
    if type(value) is float:
        raise ValueError(f'a float constant needs its width: pass "{value}f32" or a NumPy scalar')
    return hex(int.from_bytes(memoryview(value), "little"))


def targets() -> list[str]:
    """The names of the supported processors."""
    return _native.targets()


def disassemble(code: CodeObject | bytes) -> str:
    """The instructions of a code object from any compiler."""
    return _native.disassemble(bytes(code))


def check(code: CodeObject | bytes) -> list[str]:
    """The static checker's reports on a code object from any compiler: none if it is clean."""
    return _native.check(bytes(code))
