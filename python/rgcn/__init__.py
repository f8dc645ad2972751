"""An AMDGPU back end: compiles LLVM IR and SPIR-V to HSA code objects, and runs them with no GPU."""

from . import _native
from ._compiler import Argument, CodeObject, CompileError, Compiler, Kernel, check, disassemble, targets
from ._device import Buffer, Device
from ._images import Image, Sampler
from ._simulator import Local, Simulator, SimulatorError, SimulatorWarning, Statistics

__version__: str = _native.VERSION

__all__ = [
    "Argument",
    "Buffer",
    "CodeObject",
    "CompileError",
    "Compiler",
    "Device",
    "Image",
    "Kernel",
    "Local",
    "Sampler",
    "Simulator",
    "SimulatorError",
    "SimulatorWarning",
    "Statistics",
    "check",
    "disassemble",
    "targets",
]
