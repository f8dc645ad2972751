//! SPIR-V modules link by their import and export decorations.

use rgcn::Library;
use rgcn_tests::builds::{self, Build};
use rgcn_tests::element::Element;
use rgcn_tests::shaders::opencl;
use rgcn_tests::tools::SPIRV_AS;
use rgcn_tests::trial::{self, Trial};
use rgcn_tests::{llvm, suite};

/// What a kernel makes of the number 3 in its buffer.
fn run(module: &[u8], libraries: &[Library], constant: u64) -> Result<u64, String> {
    let mut options = Build::O2.options(suite::target("gfx1100"));
    (options.libraries, options.specialization) = (libraries.to_vec(), vec![(0, constant)]);
    let code = builds::code_object(module, &options)?;
    let trial = Trial::new(&code.kernels()[0].name, [1; 3], [1; 3]).numbers(Element::I32, [3.0]);
    let buffers = trial.run(&mut trial::load(code.bytes())?)?;
    Ok(Element::I32.unpack(&buffers[0]).sum())
}

#[test]
#[ignore = "needs clang 15 and 22, and llvm-spirv 15"]
fn kernels_import_functions_and_variables_from_any_producer() {
    let [mains, middles, leaves] = [
        "int outer(int); extern constant int table[4]; kernel void k(global int *o) { *o = outer(*o) + table[*o]; }",
        "int inner(int); constant int table[4] = { 1, 2, 3, 400 }; int outer(int x) { return 10 * inner(x); }",
        "int inner(int x) { return x + 2 + get_local_id(0); }",
    ]
    .map(|source| opencl::modules_of(source).unwrap());
    for (index, (producer, module)) in mains.iter().enumerate() {
        let other = &leaves[(index + 1) % leaves.len()];
        let libraries = [&middles[index].1, &other.1].map(|bytes| Library::new(bytes.clone()));
        assert_eq!(
            run(module, &libraries, 0),
            Ok(450),
            "{producer} with {}",
            other.0
        );
        let error = run(module, &libraries[..1], 0).unwrap_err();
        assert!(error.contains("`@inner` is not defined"), "{error}");
    }
}

/// A shader module with one buffer and one specialisation constant.
fn shader(head: &str, functions: &str) -> Vec<u8> {
    let text = format!(
        "OpCapability Shader\nOpCapability Linkage\nOpMemoryModel Logical GLSL450\n{head}
        OpDecorate %factor SpecId 0
        OpDecorate %block Block\nOpMemberDecorate %block 0 Offset 0\nOpDecorate %buffer Binding 0
        %void = OpTypeVoid\n%int = OpTypeInt 32 1\n%zero = OpConstant %int 0\n%factor = OpSpecConstant %int 1
        %block = OpTypeStruct %int
        %to_block = OpTypePointer StorageBuffer %block\n%to_int = OpTypePointer StorageBuffer %int
        %buffer = OpVariable %to_block StorageBuffer
        %action = OpTypeFunction %void\n%unary = OpTypeFunction %int %int\n{functions}"
    );
    llvm::cached_run(SPIRV_AS, &["-", "-o", "-"], text.as_bytes()).unwrap()
}

#[test]
#[ignore = "needs spirv-as"]
fn a_shader_calls_a_library_that_has_resources_and_constants_of_its_own() {
    let main = shader(
        "OpEntryPoint GLCompute %main \"main\" %buffer\nOpExecutionMode %main LocalSize 1 1 1
        OpDecorate %f LinkageAttributes \"f\" Import",
        "%f = OpFunction %int None %unary\n%x = OpFunctionParameter %int\nOpFunctionEnd
        %main = OpFunction %void None %action\n%start = OpLabel
        %word = OpAccessChain %to_int %buffer %zero\n%old = OpLoad %int %word
        %new = OpFunctionCall %int %f %old\nOpStore %word %new\nOpReturn\nOpFunctionEnd",
    );
    let library = |body: &str| {
        [Library::new(shader(
            "OpDecorate %f LinkageAttributes \"f\" Export",
            &format!(
                "%f = OpFunction %int None %unary\n%x = OpFunctionParameter %int\n%first = OpLabel
                %y = OpFunctionCall %int %helper %x\nOpReturnValue %y\nOpFunctionEnd
                %helper = OpFunction %int None %unary\n%p = OpFunctionParameter %int\n%second = OpLabel
                {body}\nOpReturnValue %q\nOpFunctionEnd"
            ),
        ))]
    };
    let scaling = library("%q = OpIMul %int %p %factor");
    assert_eq!(
        [5, 7].map(|factor| run(&main, &scaling, factor)),
        [Ok(15), Ok(21)]
    );
    let loading = library("%word = OpAccessChain %to_int %buffer %zero\n%q = OpLoad %int %word");
    let error = run(&main, &loading, 0).unwrap_err();
    assert!(error.contains("pass it as an argument"), "{error}");
}
