//! All of LLVM's code decodes, and encodes again to the same bytes.

use rgcn_check::object::CodeObject;
use rgcn_isa::{decode, encode};
use rgcn_tests::corpus::{File, FrontEnd};
use rgcn_tests::{piglit, suite};

/// The number of instructions in a code object.
fn reencode(bytes: &[u8]) -> Result<usize, String> {
    let object = CodeObject::parse(bytes).map_err(|error| error.to_string())?;
    let target = object
        .kernels
        .first()
        .map_or(object.target, |kernel| kernel.target);
    let mut count = 0;
    for function in object.functions() {
        let mut code = &object.image[function.address as usize..][..function.size as usize];
        while !code.is_empty() {
            let (inst, size) = decode(code, target).map_err(|error| error.to_string())?;
            let mut ours = Vec::new();
            encode(&inst, target, &mut ours)
                .map_err(|error| format!("{}: {error}", inst.display(target)))?;
            if ours != code[..size] {
                return Err(format!(
                    "{}: {:02x?} became {ours:02x?}",
                    inst.display(target),
                    &code[..size]
                ));
            }
            code = &code[size..];
            count += 1;
        }
    }
    Ok(count)
}

#[test]
#[ignore = "needs llc-22 and the corpus"]
fn corpus() {
    let files = FrontEnd::ALL
        .into_iter()
        .flat_map(FrontEnd::files)
        .filter(|file| suite::wants(file.target));
    let files = suite::sample(files.collect(), 6, File::name);
    let counts = suite::check_all(&files, File::name, |file| {
        reencode(&file.llvm_code_object()?)
    });
    println!(
        "{} instructions in {} files",
        counts.iter().sum::<usize>(),
        counts.len()
    );
}

#[test]
#[ignore = "needs llc-22 and piglit"]
fn piglit() {
    let programs = suite::sample(piglit::programs(), 3, |program| program.name.clone());
    for target in suite::targets(&["gfx700", "gfx1201"]) {
        let name =
            |program: &piglit::Program| format!("{} on {}", program.name, suite::label(target));
        // LLVM rejects a few programs on some targets.
        let counts = suite::check_all(&programs, name, |program| {
            program
                .llvm_code_object(target)
                .map_or(Ok(0), |object| reencode(&object))
        });
        let total: usize = counts.iter().sum();
        println!("{}: {total} instructions", suite::label(target));
        assert!(total > 0);
    }
}
