"""Arrays that share memory."""

import itertools
import mmap
from types import SimpleNamespace

import numpy as np
import pytest

import rgcn

# a[0] += 1, then b[i] += 10 * a[0].
CHAIN = """define amdgpu_kernel void @k(ptr addrspace(1) %a, ptr addrspace(1) %b, i32 %i) {
  %first = load i32, ptr addrspace(1) %a
  %next = add i32 %first, 1
  store i32 %next, ptr addrspace(1) %a
  %slot = getelementptr i32, ptr addrspace(1) %b, i32 %i
  %old = load i32, ptr addrspace(1) %slot
  %tens = mul i32 %next, 10
  %new = add i32 %old, %tens
  store i32 %new, ptr addrspace(1) %slot
  ret void
}"""

ADDRESSES = """define amdgpu_kernel void @k(ptr addrspace(1) %out, ptr %a, ptr %b, ptr %c) {
  store ptr %a, ptr addrspace(1) %out
  %second = getelementptr ptr, ptr addrspace(1) %out, i32 1
  store ptr %b, ptr addrspace(1) %second
  %third = getelementptr ptr, ptr addrspace(1) %out, i32 2
  store ptr %c, ptr addrspace(1) %third
  ret void
}"""


def runner(source):
    simulator = rgcn.Simulator(rgcn.Compiler("gfx1100").compile(source))
    return lambda *arguments: simulator.run(*arguments, group_size=1)


def read_only(array):
    return memoryview(array).toreadonly()


def addresses(*arrays):
    out = np.zeros(3, np.int64)
    runner(ADDRESSES)(out, *arrays)
    return out.tolist()


def test_any_two_slices_behave_as_on_the_host():
    run, slices = runner(CHAIN), [slice(*bounds) for bounds in itertools.combinations(range(5), 2)]
    for a, b in itertools.product(slices, slices):
        for i in range(b.stop - b.start):
            found, expected = np.arange(4, dtype=np.int32), np.arange(4, dtype=np.int32)
            run(found[a], found[b], i)
            expected[a][0] += 1
            expected[b][i] += 10 * expected[a][0]
            assert found.tolist() == expected.tolist(), (a, b, i)


def test_views_of_other_types_and_shapes_share_memory():
    memory = bytearray(16)
    runner(CHAIN)(np.frombuffer(memory, np.float16).reshape(2, 4)[1], memoryview(memory)[4:], 1)
    assert np.frombuffer(memory, np.int32).tolist() == [0, 0, 11, 0]


def test_overlapping_arrays_keep_their_distances_and_alignment():
    x = np.zeros(64, np.uint8)
    assert x.ctypes.data % 16 == 0
    a, b, c = addresses(x[40:], x[3:20], read_only(x[16:41]))
    assert (a - c, b - c, c % 256) == (24, -13, 0)
    a, b, c = addresses(x, x[:0], np.zeros((0, 3)))
    assert a == b != c


def test_neighbours_are_separate_buffers():
    x = np.zeros(4, np.int32)
    with pytest.raises(rgcn.SimulatorError, match="offset 8 in buffer 1 of 8 bytes"):
        runner(CHAIN)(x[2:], x[:2], 2)
    assert not x.any()


def test_a_read_only_view_is_written_only_through_a_writable_one():
    run, x = runner(CHAIN), np.zeros(4, np.int32)
    run(read_only(x), x[:2], 1)
    assert x.tolist() == [1, 10, 0, 0]
    for a, b in [(x[:2], read_only(x)), (x, read_only(x.copy()))]:
        with pytest.raises(ValueError, match="read-only"):
            run(a, b, 3)
        assert x.tolist() == [1, 10, 0, 0]


def test_strided_views_are_refused():
    x = np.zeros((4, 4), np.int32)
    for view in (x[:, 0], x.T, x[::-1], x[:, :2], np.broadcast_to(x[0], (4, 4))):
        with pytest.raises(ValueError, match="contiguous"):
            runner(CHAIN)(x, view, 0)
    assert not x.any()


def test_stores_through_two_mappings_of_a_file_both_arrive(tmp_path):
    path = tmp_path / "memory"
    path.write_bytes(bytes(8))
    with path.open("r+b") as file:
        runner(CHAIN)(mmap.mmap(file.fileno(), 0), mmap.mmap(file.fileno(), 0), 1)
    assert np.fromfile(path, np.int32).tolist() == [1, 10]


def test_tinygrads_views_share_memory():
    from tinygrad import Device

    import rgcn.tinygrad

    rgcn.tinygrad.use_simulator()
    device = Device["RGCN"]
    whole = device.allocator.alloc(16)
    program = rgcn.tinygrad._Program(
        device, SimpleNamespace(lib=rgcn.Compiler("gfx1100").compile(CHAIN).data)
    )
    program(device.allocator._offset(whole, 8, 8), whole, vals=(1,))
    assert whole.cast("i").tolist() == [0, 10, 1, 0]
