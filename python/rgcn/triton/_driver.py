"""What Triton asks of a GPU, answered by the simulator. Its unit of time is the estimated cycle."""

import functools
import itertools
import math
import types
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from triton.backends.amd.driver import ty_to_cpp
from triton.backends.compiler import GPUTarget
from triton.backends.driver import DriverBase
from triton.runtime import driver

from rgcn import _native
from rgcn._simulator import Settings

from ._launch import Kernel, Parameter, flatten

# Triton keeps what it knows of a device by its number, so each simulator gets one that no other device has.
_numbers = itertools.count(1000)

# Kernels size their grids by this. A small figure keeps them quick.
_COMPUTE_UNITS = 8


class Driver(DriverBase):
    def __init__(
        self,
        arch: str = "gfx942",
        *,
        allow_races: bool = False,
        step_limit: int = 1_000_000_000,
        threads: int | None = None,
    ) -> None:
        if threads is not None and threads < 1:
            raise ValueError("`threads` must be at least 1")
        name, wave_size, self._lds_bytes, self._registers, self._work_items = _native.processor(arch)
        self._target = GPUTarget("hip", name, wave_size)
        self._number = next(_numbers)
        self._allow_races, self._step_limit, self._threads = allow_races, step_limit, threads or 0
        # Estimating takes time, so the clock stands until it is first read.
        self._cycles: int | None = None
        self.utils = self
        self.launcher_cls = self._launcher

    @classmethod
    def is_active(cls) -> bool:
        return isinstance(driver._active, cls)

    def map_python_to_cpp_type(self, ty: str) -> str:
        return str(ty_to_cpp(ty))

    def get_current_target(self) -> GPUTarget:
        return self._target

    def get_current_device(self) -> int:
        return self._number

    def set_current_device(self, device: int) -> None:
        if device != self._number:
            raise ValueError("the simulator has one device")

    def get_current_stream(self, device: Any = None) -> int:
        return 0

    def get_active_torch_device(self) -> Any:
        import torch

        return torch.device("cpu")

    def get_device_properties(self, device: Any = None) -> dict[str, Any]:
        return {
            "arch": self._target.arch,
            "warpSize": self._target.warp_size,
            "max_shared_mem": self._lds_bytes,
            "max_num_regs": self._registers,
            "max_threads_per_sm": self._work_items,
            "multiprocessor_count": _COMPUTE_UNITS,
            "cooperativeLaunch": 1,
        }

    # Launching

    def load_binary(
        self, name: str, code: bytes, shared: int, device: Any
    ) -> tuple[Any, Kernel, int, int, int]:
        simulator = _native.Simulator(code)
        if (resources := simulator.resources(name)) is None:
            raise ValueError(f"the code object has no kernel `{name}`")
        registers, scratch_bytes, work_items = resources
        return simulator, Kernel(simulator, name), registers, scratch_bytes // 4, work_items

    def unload_module(self, module: Any) -> None:
        pass

    def _launcher(self, src: Any, metadata: Any) -> Callable[..., None]:
        return functools.partial(self._launch, src.signature, metadata)

    def _launch(
        self,
        signature: dict[Any, Any],
        metadata: Any,
        x: int,
        y: int,
        z: int,
        stream: Any,
        kernel: Kernel,
        packed_metadata: Any,
        launch_metadata: Any,
        enter_hook: Callable[[Any], None] | None,
        exit_hook: Callable[[Any], None] | None,
        *arguments: Any,
    ) -> None:
        if len(arguments) != len(signature):
            raise TypeError(f"`{kernel.name}` takes {len(signature)} arguments, not {len(arguments)}")
        if not all(0 <= count < 1 << 32 for count in (x, y, z)):
            raise ValueError(f"a grid cannot be {(x, y, z)}")
        parameters = [
            parameter
            for (name, type), value in zip(signature.items(), arguments, strict=True)
            for parameter in flatten(str(name), type, value)
        ]
        programs = math.prod((x, y, z))
        for size in (metadata.global_scratch_size, metadata.profile_scratch_size):
            parameters.append(
                Parameter("scratch", "*i8", np.zeros(size * programs, np.int8) if size else None)
            )
        settings = Settings(
            groups=(x, y, z),
            group_size=(metadata.num_warps * metadata.warp_size, 1, 1),
            dynamic_lds=metadata.shared,
            step_limit=self._step_limit,
            estimate_cycles=self._cycles is not None,
            find_global_races=programs > 1,
            replicates_loads=True,
            threads=self._threads,
        )
        if enter_hook is not None:
            enter_hook(launch_metadata)
        cycles = kernel.launch(parameters, settings, self._allow_races) if programs else 0
        if self._cycles is not None:
            self._cycles += cycles
        if exit_hook is not None:
            exit_hook(launch_metadata)

    # Timing

    def clock(self) -> int:
        self._cycles = self._cycles or 0
        return self._cycles

    def get_benchmarker(self) -> Callable[..., Any]:
        return _estimate

    def get_device_interface(self) -> Any:
        return types.SimpleNamespace(Event=_Event, synchronize=lambda: None)

    def get_empty_cache_for_benchmark(self) -> None:
        pass

    def clear_cache(self, cache: None) -> None:
        pass


def _estimate(launch: Callable[[], Any], *, quantiles: Sequence[float] | None = None, **_: Any) -> Any:
    """The estimate is the same each time, so one run is enough."""
    start = driver.active.clock()
    launch()
    cycles = float(driver.active.clock() - start)
    return cycles if quantiles is None else [cycles] * len(quantiles)


class _Event:
    """For `triton.testing.do_bench`."""

    def __init__(self, enable_timing: bool = True) -> None:
        self._time = 0

    def record(self) -> None:
        self._time = driver.active.clock()

    def elapsed_time(self, end: "_Event") -> float:
        return float(max(end._time - self._time, 1))
