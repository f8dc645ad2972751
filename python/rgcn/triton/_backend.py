"""Triton's AMD back end, with rgcn in place of LLVM's optimiser, code generator, assembler and linker."""

import functools
import types
from typing import Any

import triton
from triton import knobs
from triton.backends.amd import compiler as amd
from triton.backends.compiler import GPUTarget

import rgcn
from rgcn import _native

from ._driver import Driver
from ._source import quote

_LIBRARIES = "rgcn_libraries"


class CompileError(rgcn.CompileError, triton.TritonError):
    """Can be caught as either."""


class _Except:
    """A module with some of its functions replaced."""

    def __init__(self, module: Any, **replaced: Any) -> None:
        vars(self).update(replaced, _module=module)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._module, name)


def _skip(*_: Any, **__: Any) -> None:
    pass


def _device_key() -> str:
    """Keeps what was tuned on the simulator apart from what was tuned on a GPU."""
    return "-simulator" if Driver.is_active() else ""


@functools.lru_cache(maxsize=64)
def _compiler(
    arch: str, fuses: bool, has_lines: bool, lds_bytes: int, libraries: tuple[tuple[str, str], ...]
) -> rgcn.Compiler:
    """`libraries` has each one's path and hash. The rest of Triton's options are attributes in the IR."""
    link = [path for path, _ in libraries]
    return rgcn.Compiler(
        arch, fp_contract="fast" if fuses else "on", line_tables=has_lines, dynamic_lds=lds_bytes, link=link
    )


class TritonsBackend(amd.HIPBackend):
    def hash(self) -> str:
        return f"{super().hash()}{_device_key()}"


class Backend(amd.HIPBackend):
    def __init__(self, target: GPUTarget) -> None:
        super().__init__(target)
        # The listing and the code object of the last compilation.
        self._made = ("", b"")

    def hash(self) -> str:
        return (
            f"{self.target}-{_compiler(self.target.arch, False, False, 0, ()).fingerprint()}{_device_key()}"
        )

    def make_llir(self, src: Any, metadata: dict[str, Any], options: Any) -> str:
        if knobs.compilation.enable_asan:
            raise CompileError(
                "rgcn has no address sanitizer; `rgcn.triton.use_simulator` checks every access"
            )
        libraries = metadata[_LIBRARIES] = []
        # Triton has no switch for these steps, and its other back ends still need them. So a copy of its
        # function runs, in which the names mean something else.
        names = {
            "llvm": _Except(
                amd.llvm, optimize_module=_skip, link_extern_libs=lambda _, paths: libraries.extend(paths)
            ),
            "amd": _Except(amd.amd, add_scalarize_packed_fops_llvm_pass=_skip),
        }
        lower = types.FunctionType(amd.HIPBackend.make_llir.__code__, vars(amd) | names)
        text: str = lower(src, metadata, options)
        return text

    def make_amdgcn(self, src: str, metadata: dict[str, Any], options: Any) -> str:
        paths = metadata.pop(_LIBRARIES, [path for _, path in options.extern_libs])
        libraries = tuple((path, amd.file_hash(path)) for path in paths)
        has_lines = not knobs.compilation.disable_line_info
        compiler = _compiler(
            options.arch, options.enable_fp_fusion, has_lines, metadata.get("shared", 0), libraries
        )
        try:
            code, listing = compiler._compile_and_list(src)
        except rgcn.CompileError as cause:
            error = CompileError(
                f"{cause.origin}: {cause.message}{quote(cause.origin)}" if cause.origin else str(cause)
            )
            error.__dict__.update(vars(cause))
            raise error from None
        (metadata["name"],) = (kernel.name for kernel in code.kernels.values() if kernel.kind == "normal")
        self._made = (listing, code.data)
        if knobs.amd.dump_amdgcn:
            print(listing)
        return listing

    def make_hsaco(self, src: str, metadata: dict[str, Any], options: Any) -> bytes:
        listing, code = self._made
        # Triton lets the user put an edited listing in the place of ours.
        return code if src == listing else _native.assemble(src, options.arch)
