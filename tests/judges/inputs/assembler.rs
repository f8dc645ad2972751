//! `rgcn asm` on listings of the corpus: ours against compiling directly, and LLVM's against LLVM's
//! assembler.

use rgcn_check::object::CodeObject;
use rgcn_isa::{Opcode, Operand, decode};
use rgcn_tests::builds::Build;
use rgcn_tests::corpus::{File, FrontEnd};
use rgcn_tests::{llvm, suite};

fn files() -> Vec<File> {
    let files = FrontEnd::ALL
        .into_iter()
        .flat_map(FrontEnd::files)
        .filter(|file| suite::wants(file.target));
    suite::sample(files.collect(), 6, File::name)
}

/// The code of a function. Two files place their data differently, so a PC-relative address is
/// given by the first bytes that it leads to.
fn code(
    object: &CodeObject,
    range: std::ops::Range<u64>,
    target: rgcn_gpus::Target,
) -> Vec<Vec<u8>> {
    let (mut code, mut address, mut pc) = (Vec::new(), range.start as usize, None);
    while address < range.end as usize {
        let (inst, size) = decode(&object.image[address..], target).unwrap();
        let mut bytes = object.image[address..][..size].to_vec();
        address += size;
        match (inst.opcode, inst.srcs[1], pc) {
            (Opcode::SGetpcB64, ..) => pc = Some(address as u32),
            (
                Opcode::SAddU32,
                Operand::Const(distance) | Operand::Literal(distance),
                Some(from),
            ) if size == 8 => {
                let to = from.wrapping_add(distance.bits() as u32) as usize;
                bytes.splice(4.., object.image.iter().skip(to).take(4).copied());
            }
            (Opcode::SAddcU32, _, Some(_)) => {
                bytes.truncate(4);
                pc = None;
            }
            _ => {}
        }
        code.push(bytes);
    }
    code
}

/// Compares what a listing assembles to with a code object.
fn same(listing: &str, expected: &[u8]) -> Result<(), String> {
    let target = rgcn_asm::declared_target(listing).ok_or("the listing names no target")?;
    let assembled = rgcn_asm::assemble(listing, target).map_err(|error| {
        format!(
            "{error}: {}",
            listing.lines().nth(error.line - 1).unwrap_or_default()
        )
    })?;
    let [ours, theirs] = [&assembled[..], expected].map(|bytes| CodeObject::parse(bytes).unwrap());
    if (ours.version, ours.kernels.len()) != (theirs.version, theirs.kernels.len())
        || ours.metadata != theirs.metadata
    {
        return Err("the version, the kernels or the metadata differ".into());
    }
    for (our, their) in ours.kernels.iter().zip(&theirs.kernels) {
        // Bytes 16 to 23 are the distance to the code.
        let fields = |bytes: [u8; 64]| [&bytes[..16], &bytes[24..]].concat();
        if fields(our.descriptor.bytes) != fields(their.descriptor.bytes) {
            return Err(format!(
                "{}: {:02x?} is not {:02x?}",
                our.name, our.descriptor.bytes, their.descriptor.bytes
            ));
        }
    }
    // A kernel's code is a function too.
    for their in theirs.functions() {
        let our = ours
            .symbol(&their.name)
            .ok_or_else(|| format!("{} is missing", their.name))?;
        if code(&ours, our.range(), target) != code(&theirs, their.range(), target) {
            return Err(format!("{}: the code differs", our.name));
        }
    }
    Ok(())
}

#[test]
#[ignore = "needs the corpus"]
fn our_listings_give_our_code() {
    let checked = suite::check_all(&files(), File::name, |file| {
        let (source, options) = (rgcn::Source::new(&file.ir), Build::O2.options(file.target));
        let listing = rgcn::Compiler::new()
            .assembly(source, &options)
            .map_err(|error| error.to_string())?;
        same(
            &listing,
            &Build::O2.compile(file.ir.as_bytes(), file.target)?,
        )
    });
    println!("{} files", checked.len());
}

#[test]
#[ignore = "needs llc-22, llvm-mc-22, ld.lld-22 and the corpus"]
fn llvms_listings_give_llvms_code() {
    let checked = suite::check_all(&files(), File::name, |file| {
        let listing = llvm::assembly(&file.llvm_ir()?, file.target)?;
        same(
            &listing,
            &llvm::link(&llvm::assemble(&listing, file.target)?)?,
        )
    });
    println!("{} files", checked.len());
}
