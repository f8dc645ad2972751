"""`rgcn.triton` as a compiler and as a driver."""

import collections
import importlib
import inspect
import re
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
import triton
import triton.language as tl
from triton.backends.amd import compiler as amd
from triton.backends.compiler import GPUTarget
from triton.language.extra import libdevice

import rgcn
import rgcn.triton


@pytest.fixture(autouse=True)
def simulator():
    rgcn.triton.use_simulator("gfx942")


def line_of(kernel, text):
    lines, first = inspect.getsourcelines(kernel.fn)
    return f"test_triton.py:{first + next(at for at, line in enumerate(lines) if text in line)}:"


@triton.jit
def multiply_add(out, x, a, b, BLOCK: tl.constexpr = 64):
    at = tl.arange(0, BLOCK)
    tl.store(out + at, tl.load(x + at) * a + b)


@triton.jit
def tangent(out, x):
    tl.store(out + tl.arange(0, 64), libdevice.tan(tl.load(x + tl.arange(0, 64))))


def test_no_part_of_llvms_back_end_runs(monkeypatch):
    def forbid(*_, **__):
        raise AssertionError("LLVM ran")

    for owner, name in [
        (amd.llvm, "optimize_module"),
        (amd.llvm, "link_extern_libs"),
        (amd.amd, "link_hsaco"),
        (amd, "_load_amd_codegen"),
    ]:
        monkeypatch.setattr(owner, name, forbid)
    x, out = np.linspace(-1, 1, 64), np.empty(64)
    compiled = tangent[(1,)](out, x)
    np.testing.assert_allclose(out, np.tan(x), rtol=1e-14)
    assert "declare" in compiled.asm["llir"] and ".amdhsa_kernel tangent" in compiled.asm["amdgcn"]
    assert compiled.n_regs > 0 and rgcn.check(compiled.asm["hsaco"]) == []


def test_the_caches_tell_the_compilers_apart():
    x = np.ones(64, np.float32)
    rgcn.triton.use_simulator("gfx1100", compiler="llvm")
    theirs = multiply_add[(1,)](x, x, 2.0, 1.0)
    rgcn.triton.install()
    ours = multiply_add[(1,)](x, x, 2.0, 1.0)
    assert x[0] == 7 and theirs.hash != ours.hash and "; %bb.0" in theirs.asm["amdgcn"] != ours.asm["amdgcn"]
    backend = triton.compiler.make_backend(GPUTarget("hip", "gfx1100", 32))
    assert rgcn.Compiler("gfx1100").fingerprint() in backend.hash()


def test_tritons_options_take_effect(monkeypatch):
    def result(x, a, b, **options):
        out = np.empty(64, np.float32)
        multiply_add[(1,)](out, np.full(64, x, np.float32), a, b, **options)
        return out[0]

    near = 1 + 2**-13
    assert [result(near, near, -1 - 2**-12, enable_fp_fusion=fuses) for fuses in (False, True)] == [0, 2**-26]
    assert [result(2**-140, 2.0, 0.0, allow_flush_denorm=flushes) for flushes in (False, True)] == [
        2**-139,
        0,
    ]

    x = np.ones(1 << 14, np.float32)
    free, held = (normalize.warmup(x, 1 << 14, grid=(1,), waves_per_eu=waves) for waves in (0, 8))
    for compiled in (free, held):
        compiled[(1, 1, 1)]
    assert free.n_regs > 64 >= held.n_regs

    assert ".loc" in free.asm["amdgcn"]
    monkeypatch.setenv("TRITON_DISABLE_LINE_INFO", "1")
    assert ".loc" not in multiply_add.warmup(x, x, 1.0, 1.0, 32, grid=(1,)).asm["amdgcn"]


@triton.jit
def normalize(x, BLOCK: tl.constexpr):
    values = tl.load(x + tl.arange(0, BLOCK))
    tl.store(x + tl.arange(0, BLOCK), values / tl.sum(values))


def test_an_edited_listing_is_assembled(tmp_path):
    x, options = np.full(64, 3, np.float32), {"num_warps": 1, "enable_fp_fusion": False}
    first = multiply_add.warmup(x, x, 2.0, 1.0, grid=(1,), **options)
    with triton.knobs.compilation.scope(), triton.knobs.cache.scope():
        triton.knobs.compilation.override = triton.knobs.compilation.always_compile = True
        triton.knobs.cache.override_dir = str(tmp_path)
        folder = Path(triton.runtime.cache.get_override_manager(first.src.hash()).cache_dir)
        folder.mkdir(exist_ok=True)
        (folder / "multiply_add.amdgcn").write_text(first.asm["amdgcn"].replace("v_mul_f32", "v_add_f32"))
        triton.compile(first.src, options=options)[(1, 1, 1)](x, x, 2.0, 1.0, 64)
    assert x[0] == 6


def test_a_compile_error_names_the_python_line():
    @triton.jit
    def kernel(x):
        value = tl.load(x)
        tl.store(x, tl.inline_asm_elementwise("v_frob $0, $1", "=v,v", [value], tl.float32, True, 1))

    with pytest.raises(triton.TritonError, match=f"{line_of(kernel, 'v_frob')}.*v_frob") as caught:
        kernel[(1,)](np.ones(1, np.float32))
    assert isinstance(caught.value, rgcn.CompileError) and "inline_asm_elementwise" in str(caught.value)


def test_an_untested_version_is_refused(monkeypatch):
    monkeypatch.setattr(triton, "__version__", "3.10.0")
    monkeypatch.delitem(sys.modules, "rgcn.triton")
    with pytest.raises(ImportError, match="Triton 3.9, and this is Triton 3.10.0"):
        importlib.import_module("rgcn.triton")


@triton.jit
def strided_copy(out, x, step, count):
    at = tl.arange(0, 64)
    tl.store(out + at, tl.load(x + at * step, mask=at < count), mask=at < count)


def test_views_and_aliases_share_memory():
    x = np.arange(100, dtype=np.int16)
    strided_copy[(1,)](x[51:], x[40::-2], -2, 21, num_warps=1)
    assert x[50:73].tolist() == [50, *range(40, -1, -2), 72]
    x.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        strided_copy[(1,)](x, x[1:], 1, 3)
    strided_copy[(0,)](x, x[1:], 1, 3)


def test_arguments_of_every_kind_arrive():
    @triton.jit
    def kernel(out, pair, flag, big, nothing, half: tl.float16, brain: tl.bfloat16):
        tl.store(pair.array, pair.number)
        tl.store(out, flag + big + half.to(tl.float64) + brain.to(tl.float64) + (nothing is None))

    out, pair = (
        np.zeros(1),
        collections.namedtuple("Pair", "array number")(np.zeros((), np.int32), np.int32(-7)),
    )
    kernel[(1,)](out, pair, True, 1 << 40, None, half=0.5, brain=-0.25)
    assert (out[0], pair.array) == ((1 << 40) + 2.25, -7)


def test_an_access_out_of_bounds_names_the_line_and_the_array():
    x, out = np.arange(41, dtype=np.int8), np.zeros(41, np.int8)
    with pytest.raises(rgcn.SimulatorError, match="offset 41 in `x` of 41 bytes") as caught:
        strided_copy[(1,)](out, x, 1, 42)
    assert line_of(strided_copy, "tl.load") in caught.value.origin and "tl.load(" in str(caught.value)
    assert not out.any()


def test_an_undefined_value_names_the_line():
    @triton.jit
    def kernel(x):
        junk = tl.inline_asm_elementwise("v_mov_b32 $0, v7", "=v,v,~{v7}", [tl.load(x)], tl.float32, True, 1)
        tl.store(x, junk)

    with pytest.raises(rgcn.SimulatorError, match=f"(?s)undefined.*{line_of(kernel, 'tl.store')}"):
        kernel[(1,)](np.ones(1, np.float32))


@pytest.mark.parametrize("size", [1, 64])
def test_a_race_names_the_line(size):
    @triton.jit
    def kernel(total, SIZE: tl.constexpr):
        old = tl.load(total + tl.arange(0, SIZE))
        tl.store(total + tl.arange(0, SIZE), old + 1)

    total = np.zeros(size, np.int32)
    kernel[(1,)](total, size)
    with pytest.raises(rgcn.SimulatorError, match=f"(?s)a race.*`total`.*{line_of(kernel, 'tl.load')}"):
        kernel[(3,)](total, size)
    rgcn.triton.use_simulator(allow_races=True)
    with pytest.warns(rgcn.SimulatorWarning, match="a race"):
        kernel[(3,)](total, size, num_warps=1)
    assert total[0] == 4


def test_a_lock_and_a_narrow_atomic_are_no_race():
    @triton.jit
    def kernel(total, lock, count):
        while tl.atomic_cas(lock, 0, 1) == 1:
            pass
        tl.store(total + tl.arange(0, 256), tl.load(total + tl.arange(0, 256)) + 1)
        tl.debug_barrier()
        tl.atomic_xchg(lock, 0)
        tl.atomic_add(count, 1)

    total, count = np.zeros(256, np.int32), np.zeros(1, np.float16)
    kernel[(9,)](total, np.zeros(1, np.int32), count)
    assert (total == 9).all() and count[0] == 9


@pytest.mark.parametrize("compiler", ["rgcn", "llvm"])
def test_a_kernel_prints_and_asserts(compiler, capsys):
    @triton.jit(debug=True)
    def kernel(x):
        value = tl.load(x + tl.program_id(0))
        tl.device_print("value", value)
        tl.device_assert(value < 5, "too large")

    rgcn.triton.use_simulator("gfx1201", compiler=compiler)
    with pytest.raises(rgcn.SimulatorError, match=f"(?s)too large.*{line_of(kernel, 'device_assert')}"):
        kernel[(3,)](np.array([3, 5, 4], np.int32), num_warps=1)
    assert set(re.findall(r"pid \((\d).*value: (\d)", capsys.readouterr().out)) == {("0", "3"), ("1", "5")}


def test_tuning_resets_arrays_and_time_is_in_cycles():
    @triton.autotune(
        [triton.Config({"STEPS": steps}) for steps in (8, 1, 4)], key=[], reset_to_zero=["total"]
    )
    @triton.jit
    def kernel(total, STEPS: tl.constexpr):
        for _ in range(STEPS):
            tl.atomic_add(total, 8 // STEPS)

    total = np.zeros(1, np.int32)
    kernel[(2,)](total)
    assert (total[0], kernel.best_config.kwargs) == (16, {"STEPS": 1})
    assert (
        triton.testing.do_bench(lambda: kernel[(2,)](total)) == kernel.configs_timings[kernel.best_config][0]
    )


def test_pytorchs_tensors_and_tables_of_their_addresses():
    torch = pytest.importorskip("torch")
    from triton.tools.tensor_descriptor import TensorDescriptor

    x = torch.arange(96, dtype=torch.bfloat16).reshape(8, 12)
    strided_copy[(1,)](x[0], x.T[11], 12, 8, num_warps=1)
    assert x[0, :9].tolist() == [*range(11, 96, 12), 8]

    @triton.jit
    def kernel(table, tiles):
        out = tl.load(table + tl.program_id(0)).to(tl.pointer_type(tl.float32))
        tl.store(out, tl.sum(tiles.load([4 * tl.program_id(0), 0])))

    sums, matrix = [torch.zeros(1) for _ in range(2)], torch.arange(28.0).reshape(7, 4)
    kernel[(2,)](torch.tensor([it.data_ptr() for it in sums]), TensorDescriptor.from_tensor(matrix, [4, 4]))
    assert sums == [matrix[:4].sum(), matrix[4:].sum()]


def test_the_manuals_page_runs(tmp_path):
    page = (Path(__file__).parents[2] / "docs/triton.md").read_text()
    (script := tmp_path / "page.py").write_text(
        "\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL))
    )
    assert "compiled" in runpy.run_path(str(script))


def test_the_public_surface_is_the_pinned_one():
    found = {
        name: list(inspect.signature(getattr(rgcn.triton, name)).parameters) for name in rgcn.triton.__all__
    }
    assert found == {
        "install": [],
        "use_simulator": ["target", "compiler", "allow_races", "step_limit", "threads"],
    }
