from pathlib import Path

import numpy as np
import pytest

import rgcn

SHRINK = (Path(__file__).parents[2] / "examples/shrink.ll").read_text()
LINEAR = rgcn.Sampler(linear=True)


def shrinker(target="gfx1100"):
    return rgcn.Simulator(rgcn.Compiler(target).compile(SHRINK))


@pytest.mark.parametrize("target", ["gfx700", "gfx900", "gfx90a", "gfx1030", "gfx1201"])
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_images_are_read_and_written_in_place(target, dtype):
    large = np.random.default_rng(0).integers(0, 256, (6, 10, 4), np.uint8)
    small = np.zeros((3, 5, 4), dtype)
    source = rgcn.Image(large, order="bgra", channels="unorm8")
    shrinker(target).run(source, rgcn.Image(small), LINEAR, group_size=(5, 3))
    means = large.reshape(3, 2, 5, 2, 4).mean(axis=(1, 3)) / 255
    np.testing.assert_allclose(small, means[..., [2, 1, 0, 3]], atol=1e-3)


@pytest.mark.parametrize(
    ("image", "complaint"),
    [
        (rgcn.Image(np.zeros((2, 2))), "cannot hold"),
        (rgcn.Image(np.zeros(4, np.float32)), "2 axes"),
        (rgcn.Image(np.zeros((2, 2, 3), np.float32)), "not 3"),
        (rgcn.Image(np.zeros((2, 2), np.float32), channels="unorm8"), "takes 4 bytes"),
        (rgcn.Image(np.zeros((2, 2), np.float32), order="green"), "no order of channels"),
        (rgcn.Image(np.zeros((4, 4), np.float32)[::2]), "contiguous"),
        (rgcn.Image(np.frombuffer(bytes(16), np.float32).reshape(2, 2)), "read-only"),
    ],
)
def test_unsuitable_arrays_are_refused(image, complaint):
    with pytest.raises(ValueError, match=complaint):
        shrinker().run(rgcn.Image(np.ones((4, 4), np.float32)), image, LINEAR, group_size=(2, 2))


def test_a_pipe_lasts_between_launches():
    kernels = "".join(
        f"""declare i32 @__{way}_pipe_2(ptr addrspace(1), ptr, i32, i32)
        define amdgpu_kernel void @{way}(ptr addrspace(1) %pipe, ptr %packets) {{
          %id = call i32 @llvm.amdgcn.workitem.id.x()
          %own = getelementptr i32, ptr %packets, i32 %id
          call i32 @__{way}_pipe_2(ptr addrspace(1) %pipe, ptr %own, i32 4, i32 4)
          ret void
        }}
        """
        for way in ("write", "read")
    )
    device = rgcn.Device()
    simulator = rgcn.Simulator(rgcn.Compiler("gfx942").compile(kernels), device=device)
    pipe, received = device.pipe(4, 100), np.zeros(64, np.int32)
    simulator.run(pipe, np.arange(1, 41, dtype=np.int32), kernel="write", group_size=40)
    simulator.run(pipe, received, kernel="read")
    assert sorted(received) == [0] * 24 + list(range(1, 41))
