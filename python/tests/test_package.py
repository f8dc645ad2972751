import inspect
import pickle
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import rgcn

ROOT = Path(__file__).parents[2]
SAXPY = (ROOT / "examples/saxpy.ll").read_text()


@pytest.mark.parametrize("target", ["gfx900", "gfx90a:xnack-", "gfx1201"])
def test_a_kernel_runs_on_arrays(target):
    x, y = np.arange(100, dtype=np.float32), np.ones((10, 10), dtype=np.float32)
    simulator = rgcn.Simulator(rgcn.Compiler(target).compile(SAXPY))
    statistics = simulator.run(2.0, x, y, 100, groups=2)
    np.testing.assert_array_equal(y.ravel(), 2 * x + 1)
    assert statistics.instructions > statistics.waves >= 2
    simulator.run(np.float32(-1), y, y, np.int32(99), groups=(2, 1), group_size=64, kernel="saxpy")
    assert y.sum() == y[9, 9] == 199


def test_a_code_object_is_described():
    compiler = rgcn.Compiler("gfx1100")
    code = compiler.compile(SAXPY.encode())
    kernel = code.kernels["saxpy"]
    assert kernel.arguments[1] == rgcn.Argument("x", 8, 8, "buffer")
    assert (kernel.kernarg_bytes, kernel.required_work_group_size, kernel.occupancy) == (28, (64, 1, 1), 16)
    assert "global_store_b32" in rgcn.disassemble(code) and rgcn.check(code.data) == []
    assert ".amdhsa_kernel saxpy" in compiler.assembly(SAXPY)
    assert compiler.relocatable(SAXPY).startswith(b"\x7fELF")
    assert "saxpy" in compiler.compile(compiler.ir(SAXPY)).kernels
    assert pickle.loads(pickle.dumps(code)) == code and "gfx942" in rgcn.targets()


def test_options_and_libraries_take_effect(tmp_path):
    library = tmp_path / "twice.ll"
    library.write_text("define i32 @twice(i32 %x) {\n %y = shl i32 %x, 1\n ret i32 %y\n}")
    main = """declare i32 @twice(i32)
        define amdgpu_kernel void @k(ptr addrspace(1) %out, i32 %x, ptr addrspace(3) %shared, ptr %unused) {
          %y = call i32 @twice(i32 %x)
          store volatile i32 %y, ptr addrspace(3) %shared
          %z = load volatile i32, ptr addrspace(3) %shared
          store i32 %z, ptr addrspace(1) %out
          ret void
        }"""
    compiler = rgcn.Compiler("gfx1100", mattr="+wavefrontsize64", opt_level=0, link=[library])
    code, out = compiler.compile(main), np.zeros(1, dtype=np.int32)
    rgcn.Simulator(code).run(out, -21, rgcn.Local(4), None)
    assert out[0] == -42 and "wave64" in rgcn.disassemble(code)
    assert compiler.fingerprint() != rgcn.Compiler("gfx1100").fingerprint()


def test_a_shader_is_specialized():
    shader = (ROOT / "frontend/spirv/src/tests/sample.spv").read_bytes()
    for size in (48, np.int32(48), "0x30"):
        kernel = rgcn.Compiler("gfx900", specialize={0: size}).compile(bytearray(shader)).kernels["main"]
        assert kernel.required_work_group_size == (48, 1, 1)
    with pytest.raises(ValueError, match="0.5f32"):
        rgcn.Compiler("gfx900", specialize={0: 0.5})


def test_a_limit_can_be_moved():
    with pytest.raises(rgcn.CompileError, match="input-size"):
        rgcn.Compiler("gfx900", limits={"input_size": 100}).compile(SAXPY)
    with pytest.raises(ValueError, match="nesting"):
        rgcn.Compiler("gfx900", limits={"depth": 3})


def test_a_kernel_prints_and_its_cycles_are_estimated(capsys):
    source = r"""@format = private addrspace(4) constant [4 x i8] c"%d\0A\00"
        define amdgpu_kernel void @k(i32 %x) {
          %status = call i32 (ptr addrspace(4), ...) @printf(ptr addrspace(4) @format, i32 %x)
          ret void
        }"""
    simulator = rgcn.Simulator(rgcn.Compiler("gfx1100").compile(source))
    assert simulator.run(-7, group_size=2, stats=True).cycles > 0
    assert capsys.readouterr().out == "-7\n-7\n"
    with pytest.raises(ValueError, match="does not fit"):
        simulator.run(2**32)


def test_errors_say_what_and_where():
    with pytest.raises(rgcn.CompileError, match="^bad.ll:2:8: ") as caught:
        rgcn.Compiler("gfx900").compile("define amdgpu_kernel void @k() {\n  %x = frob\n}", name="bad.ll")
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.file, error.line, error.column) == ("bad.ll", 2, 8)
    with pytest.raises(ValueError, match="gfx1100"):
        rgcn.Compiler("gfx110")
    with pytest.raises(ValueError, match="opt-level"):
        rgcn.Compiler("gfx900", opt_level=7)
    with pytest.raises(ValueError):
        rgcn.disassemble(b"not a code object")

    simulator, x = rgcn.Simulator(rgcn.Compiler("gfx900").compile(SAXPY)), np.ones(4, dtype=np.float32)
    with pytest.raises(rgcn.SimulatorError, match="lane 4"):
        simulator.run(1.0, x, x.copy(), 5)
    for arguments, complaint in [((1.0,), "4 arguments"), ((1.0, x[::2], x, 1), "contiguous")]:
        with pytest.raises(ValueError, match=complaint):
            simulator.run(*arguments)


def test_threads_share_a_compiler():
    compiler = rgcn.Compiler("gfx942")
    with ThreadPoolExecutor(4) as pool:
        assert len({code.data for code in pool.map(compiler.compile, [SAXPY] * 64)}) == 1


@pytest.mark.parametrize("page", ["python.md", "tinygrad.md"])
def test_the_manuals_examples_run(page, monkeypatch):
    monkeypatch.chdir(ROOT)
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    assert len(examples) >= 2
    exec("\n".join(examples), {})


def surface():
    for name in rgcn.__all__:
        item = getattr(rgcn, name)
        if isinstance(item, type) and issubclass(item, Exception):
            yield f"{name}: {', '.join(inspect.get_annotations(item))}".rstrip(": ")
            continue
        members = vars(item).items() if isinstance(item, type) else []
        methods = [(f"{name}.{key}", value) for key, value in members if key[0] != "_" and callable(value)]
        for path, function in [(name, item), *methods]:
            signature = inspect.signature(function)
            plain = [each.replace(annotation=each.empty) for each in signature.parameters.values()]
            yield f"{path}{inspect.Signature(plain)}"


def test_the_public_surface_is_the_pinned_one():
    assert list(surface()) == Path(__file__).with_name("surface.txt").read_text().splitlines()


def test_a_module_chooses_its_waves_and_its_constructor_runs():
    module = """
    @lanes = addrspace(1) global i32 0
    @llvm.global_ctors = appending global [1 x { i32, ptr, ptr }]
        [{ i32, ptr, ptr } { i32 1, ptr @construct, ptr null }]
    define internal void @construct() {
      %lanes = call i32 @llvm.amdgcn.wavefrontsize()
      store i32 %lanes, ptr addrspace(1) @lanes
      ret void
    }
    define amdgpu_kernel void @k(ptr addrspace(1) %out) "target-features"="+wavefrontsize64" {
      %lanes = load i32, ptr addrspace(1) @lanes
      store i32 %lanes, ptr addrspace(1) %out
      ret void
    }
    """
    for mattr, lanes in [("", 64), ("+wavefrontsize32", 32)]:
        code, out = rgcn.Compiler("gfx1100", mattr=mattr).compile(module), bytearray(4)
        assert [(kernel.kind, kernel.wave_size) for kernel in code.kernels.values()] == [
            ("normal", lanes),
            ("init", lanes),
        ]
        rgcn.Simulator(code).run(memoryview(out))
        assert int.from_bytes(out, "little") == lanes
