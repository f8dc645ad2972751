"""Memory that lasts between launches."""

import copy
from pathlib import Path

import numpy as np
import pytest

import rgcn

SAXPY = (Path(__file__).parents[2] / "examples/saxpy.ll").read_text()

COUNTER = r"""
@count = addrspace(1) global i32 0
@format = private addrspace(4) constant [4 x i8] c"%d\0A\00"
@llvm.global_dtors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 1, ptr @show, ptr null }]
define internal void @show() {
  %count = load i32, ptr addrspace(1) @count
  %status = call i32 (ptr addrspace(4), ...) @printf(ptr addrspace(4) @format, i32 %count)
  ret void
}
define amdgpu_kernel void @k() {
  %old = atomicrmw add ptr addrspace(1) @count, i32 1 monotonic
  ret void
}"""


def floats(buffer):
    return np.frombuffer(buffer.read(), np.float32).tolist()


def test_code_objects_share_a_devices_buffers():
    device = rgcn.Device()
    first, second = (
        rgcn.Simulator(rgcn.Compiler(name).compile(SAXPY), device=device) for name in ("gfx900", "gfx1201")
    )
    y = device.alloc(16, name="y")
    first.run(2.0, np.arange(4, dtype=np.float32), y, 4)
    second.run(1.0, y[8:], y, 2)
    assert floats(y) == [4, 8, 4, 6]
    y[4:].write(np.float32([-1]))
    assert floats(y[:8]) == [4, -1] and len(y) == 16
    with pytest.raises(rgcn.SimulatorError, match="offset 16 in y"):
        first.run(1.0, y, y, 5)
    with pytest.raises(ValueError, match="do not fit"):
        y[12:].write(bytes(5))
    with pytest.raises(ValueError, match="device"):
        first.run(1.0, y, rgcn.Device().alloc(4), 1)
    with pytest.raises(TypeError):
        copy.copy(y)


def test_a_buffer_lasts_as_long_as_a_view_of_it():
    device = rgcn.Device()
    simulator = rgcn.Simulator(rgcn.Compiler("gfx1100").compile(SAXPY), device=device)
    view = device.alloc(np.float32([1, 2]))[4:]
    address = view.address
    simulator.run(1.0, address, address, 1)
    assert floats(view) == [4]
    del view
    with pytest.raises(rgcn.SimulatorError, match="outside global memory"):
        simulator.run(1.0, address, address, 1)


def test_variables_last_until_the_code_is_unloaded(capsys):
    code = rgcn.Compiler("gfx1100").compile(COUNTER)
    for device, expected in [(None, "1\n1\n1\n"), (rgcn.Device(), "2\n1\n")]:
        simulator = rgcn.Simulator(code, device=device)
        for launches in (2, 1):
            for _ in range(launches):
                simulator.run(group_size=1)
            simulator.unload()
        assert capsys.readouterr().out == expected


def test_a_race_between_work_groups_is_a_warning():
    simulator, x = rgcn.Simulator(rgcn.Compiler("gfx1100").compile(SAXPY)), np.ones(256, np.float32)
    with pytest.warns(rgcn.SimulatorWarning, match="another work-group"):
        simulator.run(1.0, x, x[64:], 192, groups=3, global_races=True, threads=3)
    assert x[::64].tolist() == [1, 2, 3, 4]
