"""rgcn as tinygrad's compiler for AMD GPUs, and the simulator as a tinygrad device."""

import functools
import sys
import types
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from tinygrad import device
from tinygrad.helpers import DEV, Target
from tinygrad.renderer.llvmir import AMDLLVMRenderer

import rgcn

__all__ = ["install", "use_simulator"]

_LLVM_MODULE = "tinygrad.runtime.support.compiler_llvm"
_SIMULATOR_MODULE = "tinygrad.runtime.ops_rgcn"


def install() -> None:
    """Makes rgcn the only compiler of tinygrad's AMD and HIP devices, whichever driver is behind them."""
    if not all(hasattr(device.Compiled, name) for name in ("_select_renderer", "_renderer_name")):
        raise RuntimeError('rgcn cannot take effect in this tinygrad: run `pip install "tinygrad==0.14.*"`')
    _replace_renderers()


@functools.cache
def _replace_renderers() -> None:
    # Each driver has its own list of renderers, and all choose from it here.
    select = device.Compiled._select_renderer

    def select_ours(self: Any) -> Any:
        if self.device.partition(":")[0] in ("AMD", "HIP"):
            self.renderers = [RGCNRenderer]
        return select(self)

    device.Compiled._select_renderer = select_ours


def use_simulator(target: str = "gfx1100") -> None:
    """Makes the simulator, running rgcn's code for a processor, tinygrad's default device. It is named RGCN."""
    rgcn.Compiler(target)
    module = types.ModuleType(_SIMULATOR_MODULE)
    vars(module)["RGCNDevice"] = RGCNDevice
    sys.modules[_SIMULATOR_MODULE] = module
    DEV.value = Target(device="RGCN", arch=target)


class RGCNCompiler(device.Compiler):
    def __init__(self, arch: str) -> None:
        # Compiling takes less time than a look into tinygrad's cache on disk, so there is no cache key.
        super().__init__()
        self.arch = arch
        self._compiler = rgcn.Compiler(arch, mattr="+cumode")

    def __reduce__(self) -> tuple[Any, ...]:
        return (RGCNCompiler, (self.arch,))

    def compile(self, src: str) -> bytes:
        try:
            return self._compiler.compile(src).data
        except rgcn.CompileError as error:
            raise device.CompileError(str(error)) from error

    def disassemble(self, lib: bytes) -> None:
        print(rgcn.disassemble(lib))


@contextmanager
def _in_place_of_llvm() -> Iterator[None]:
    """tinygrad's renderer imports its compiler as it is made, and that import would load LLVM."""
    stand_in = types.ModuleType(_LLVM_MODULE)
    vars(stand_in)["AMDLLVMCompiler"] = RGCNCompiler
    real = sys.modules.get(_LLVM_MODULE)
    sys.modules[_LLVM_MODULE] = stand_in
    try:
        yield
    finally:
        del sys.modules[_LLVM_MODULE]
        if real is not None:
            sys.modules[_LLVM_MODULE] = real


class RGCNRenderer(AMDLLVMRenderer):
    def __init__(self, target: Target) -> None:
        with _in_place_of_llvm():
            super().__init__(target)


class _Allocator(device.Allocator):
    def _alloc(self, size: int, options: Any) -> memoryview:
        return memoryview(bytearray(size))

    def _copyin(self, dest: memoryview, src: memoryview) -> None:
        dest[:] = src.cast("B")

    def _copyout(self, dest: memoryview, src: memoryview) -> None:
        dest.cast("B")[:] = src

    def _offset(self, buf: memoryview, size: int, offset: int) -> memoryview:
        return buf[offset : offset + size]


class _Program(device.Program):
    def __init__(self, dev: "RGCNDevice", obj: device.TinyELF) -> None:
        self._simulator = rgcn.Simulator(obj.lib)

    def __call__(
        self,
        *bufs: memoryview,
        global_size: tuple[int, ...] = (1, 1, 1),
        local_size: tuple[int, ...] | None = (1, 1, 1),
        vals: tuple[int, ...] = (),
        wait: bool = False,
        **_: Any,
    ) -> float:
        """Returns the estimated cycles as nanoseconds, if tinygrad waits for them, so that its search ranks by those."""
        statistics = self._simulator.run(
            *bufs, *vals, groups=global_size, group_size=local_size or 1, step_limit=2**63, stats=wait
        )
        return statistics.cycles * 1e-9


class RGCNDevice(device.Compiled):
    def __init__(self, name: str) -> None:
        allocator = _Allocator(self, supports_transfer=False)
        super().__init__(name, allocator, [RGCNRenderer], _Program, arch="gfx1100")
