import inspect
import itertools
import os
import zlib
from pathlib import Path

import numpy as np
import pytest
from programs import PROGRAMS
from tinygrad import Context, Device, Tensor, Variable, nn

import rgcn
import rgcn.tinygrad

MATRIX_INSTRUCTIONS = {"gfx1100": "v_wmma", "gfx942": "v_mfma"}

# RGCN_FULL=1 runs every program on both targets. Otherwise they take turns, and both run the tensor cores.
CASES = [
    (name, target)
    for (index, name), (turn, target) in itertools.product(
        enumerate(PROGRAMS), enumerate(MATRIX_INSTRUCTIONS)
    )
    if os.environ.get("RGCN_FULL") or index % 2 == turn or name.startswith("tensor-cores")
]


@pytest.fixture(autouse=True)
def without_llvm():
    # tinygrad's worker processes would compile where the checks here cannot see it.
    with Context(PARALLEL=0):
        yield
    mapped = Path("/proc/self/maps").read_text()
    assert "_native" in mapped and "libLLVM" not in mapped and "comgr" not in mapped


@pytest.fixture
def compiled(monkeypatch):
    """The code objects that are made during a test. RGCN_KEEP_KERNELS names a folder for their sources."""
    made, compile = [], rgcn.tinygrad.RGCNCompiler.compile

    def record(compiler, source):
        if kept := os.environ.get("RGCN_KEEP_KERNELS"):
            folder = Path(kept, compiler.arch)
            folder.mkdir(parents=True, exist_ok=True)
            (folder / f"{zlib.crc32(source.encode()):08x}.ll").write_text(source)
        made.append(compile(compiler, source))
        return made[-1]

    monkeypatch.setattr(rgcn.tinygrad.RGCNCompiler, "compile", record)
    return made


@pytest.mark.parametrize(("name", "target"), CASES)
def test_a_program_matches_numpy(name, target, compiled):
    rgcn.tinygrad.use_simulator(target)
    inputs, ours, reference, tolerance = PROGRAMS[name]
    found, expected = ours(*map(Tensor, inputs)).numpy(), reference(*inputs)
    if found.dtype.kind == "f":
        np.testing.assert_allclose(found, expected, rtol=tolerance, atol=tolerance)
    else:
        np.testing.assert_array_equal(found, expected)
    assert Device.DEFAULT == "RGCN" and compiled
    listings = "".join(map(rgcn.disassemble, compiled))
    assert target in listings and not any(map(rgcn.check, compiled))
    assert MATRIX_INSTRUCTIONS[target] in listings or not name.startswith("tensor-cores")


def test_a_size_can_be_an_argument():
    rgcn.tinygrad.use_simulator()
    size = Variable("size", 1, 100)
    numbers = Tensor(np.arange(100, dtype=np.int32)).realize()
    assert [numbers[: size.bind(count)].sum().item() for count in (5, 77)] == [10, 2926]


@pytest.mark.parametrize("target", MATRIX_INSTRUCTIONS)
def test_training_follows_numpy_and_the_loss_falls(target, compiled):
    rgcn.tinygrad.use_simulator(target)
    random = np.random.default_rng(2)
    x, hidden, output = (
        random.normal(0, 0.5, shape).astype(np.float32) for shape in [(32, 4), (4, 16), (16, 1)]
    )
    y = x[:, :1] * x[:, 1:2]
    weights = [Tensor(hidden.copy()), Tensor(output.copy())]
    optimizer, losses = nn.optim.SGD(weights, lr=0.2), []
    for _ in range(8):
        with Context(TRAINING=1):
            optimizer.zero_grad()
            loss = ((Tensor(x) @ weights[0]).tanh() @ weights[1] - Tensor(y)).square().mean().backward()
            Tensor.realize(loss, *optimizer.schedule_step())
        losses.append(loss.item())

        active = np.tanh(x @ hidden)
        slope = 2 * (active @ output - y) / len(x)
        hidden, output = (
            hidden - 0.2 * x.T @ (slope @ output.T * (1 - active**2)),
            output - 0.2 * active.T @ slope,
        )
    np.testing.assert_allclose(weights[0].numpy(), hidden, atol=1e-4)
    assert losses[-1] < losses[0] / 2
    assert compiled and not any(map(rgcn.check, compiled))


@pytest.mark.parametrize("name", ["AMD", "AMD:1", "HIP"])
def test_install_leaves_any_amd_driver_no_other_compiler(name):
    from tinygrad.device import Compiled
    from tinygrad.renderer.cstyle import HIPRenderer

    opened = Compiled(name, None, [HIPRenderer], None, arch="gfx1201")
    rgcn.tinygrad.install()
    with Context(DEV=""):
        assert "gfx1201" in rgcn.disassemble(
            opened.compiler.compile("define amdgpu_kernel void @k() { ret void }")
        )
        assert not isinstance(Device["PYTHON"].renderer, rgcn.tinygrad.RGCNRenderer)


def test_install_raises_where_it_would_do_nothing(monkeypatch):
    monkeypatch.delattr("tinygrad.device.Compiled._select_renderer")
    with pytest.raises(RuntimeError, match="0.14"):
        rgcn.tinygrad.install()


def test_the_public_surface_is_the_pinned_one():
    found = [f"{name}{inspect.signature(getattr(rgcn.tinygrad, name))}" for name in rgcn.tinygrad.__all__]
    assert found == ["install() -> None", "use_simulator(target: str = 'gfx1100') -> None"]
