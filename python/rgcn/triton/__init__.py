"""rgcn as Triton's compiler for AMD GPUs, and the simulator as a Triton driver."""

import dataclasses
import gc
from typing import Any, Literal

import triton

# These modules lean on parts of Triton that change between its releases.
_TESTED = "3.9"
if triton.__version__.split(".")[:2] != _TESTED.split("."):
    raise ImportError(
        f"rgcn works with Triton {_TESTED}, and this is Triton {triton.__version__}: "
        f'run `pip install "triton=={_TESTED}.*"`'
    )

from triton.backends import backends  # noqa: E402
from triton.runtime import Autotuner, JITFunction, driver  # noqa: E402

from . import _arrays, _backend, _driver  # noqa: E402

__all__ = ["install", "use_simulator"]


def install() -> None:
    """Makes rgcn the compiler of Triton's AMD back end. Kernels that have run before are compiled anew."""
    if backends["amd"].compiler is not _backend.Backend:
        _register(compiler=_backend.Backend)


def use_simulator(
    target: str = "gfx942",
    *,
    compiler: Literal["rgcn", "llvm"] = "rgcn",
    allow_races: bool = False,
    step_limit: int = 1_000_000_000,
    threads: int | None = None,
) -> None:
    """Makes Triton launch kernels on the simulator, with PyTorch's CPU tensors and NumPy's arrays.

    With `compiler="llvm"` it runs Triton's own code. With `allow_races` a race is a warning, not an error.
    """
    compilers = {"rgcn": _backend.Backend, "llvm": _backend.TritonsBackend}
    if compiler not in compilers:
        raise ValueError(f'`compiler` must be "rgcn" or "llvm", not {compiler!r}')
    driver.set_active(_driver.Driver(target, allow_races=allow_races, step_limit=step_limit, threads=threads))
    _arrays.accept_numpy()
    _register(compiler=compilers[compiler], driver=_driver.Driver)


def _register(**parts: Any) -> None:
    backends["amd"] = dataclasses.replace(backends["amd"], **parts)
    # Each function keeps its kernels and its best configurations, and Triton has no full list of functions.
    for item in gc.get_objects():
        if issubclass(type(item), JITFunction):
            item.device_caches.clear()
        elif issubclass(type(item), Autotuner):
            item.cache.clear()
