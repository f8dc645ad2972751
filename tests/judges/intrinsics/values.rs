//! Runs both compilers' code for one call on seeded operands, and compares what they leave.

use super::families::{APPROXIMATE, matches};
use super::instance::{Instance, Operand, Source};
use super::kernel::{LANES, MEMORY, SLOT, in_memory};
use rgcn_gpus::Target;
use rgcn_sim::Device;
use rgcn_tests::element::Element;
use rgcn_tests::random::Random;
use rgcn_tests::trial::Trial;

/// A uniform operand has one value in a launch, so it takes several to meet its edge cases.
const LAUNCHES: usize = 6;
/// These read or write all lanes, whichever are active.
const WHOLE_WAVE: &str = "amdgcn.*mfma* amdgcn.*wmma* amdgcn.*.tr* amdgcn.readlane amdgcn.wave.shuffle \
    amdgcn.permlane*.swap amdgcn.permlane64";
/// These give poison for a float that is out of range.
const TO_INTEGER: &str = "*lrint *lround *.fpto?i";

pub fn compare(
    instance: &Instance,
    kernels: [(&mut Device, String); 2],
    target: Target,
) -> Result<(), String> {
    let [(llvm, llvm_kernel), (rgcn, rgcn_kernel)] = kernels;
    let mut random = Random::named(&instance.label());
    for launch in 0..if instance.is_divergent { 2 } else { LAUNCHES } {
        let is_partial = launch % 2 == 1 && !reads_inactive_lanes(instance);
        let mut trial = trial(instance, target, is_partial, &mut random);
        trial.launch.kernel = llvm_kernel.clone();
        let expected = run(&trial, llvm).map_err(|why| format!("LLVM's code: {why}"))?;
        trial.launch.kernel = rgcn_kernel.clone();
        let found = run(&trial, rgcn).map_err(|why| format!("rgcn's code: {why}"))?;
        agree(instance, &trial, &expected, &found)?;
    }
    Ok(())
}

/// What those hold is up to the compiler.
fn reads_inactive_lanes(instance: &Instance) -> bool {
    let fetches = instance
        .operands
        .iter()
        .nth_back(1)
        .is_some_and(|it| matches!(it.source, Source::Constant("1")));
    matches(WHOLE_WAVE, &instance.name) || fetches && matches("amdgcn.permlane*", &instance.name)
}

fn trial(instance: &Instance, target: Target, is_partial: bool, random: &mut Random) -> Trial {
    let mut inputs = vec![0; SLOT];
    for (place, operand) in instance.operands.iter().enumerate() {
        inputs.resize(place * LANES * SLOT, 0);
        let element = operand.ty.element();
        let is_wide = operand.ty.int_bits() > Some(64);
        let count = if operand.is_uniform { 1 } else { LANES } * SLOT / element.size();
        inputs.extend(element.pack((0..count).map(|index| match operand.source {
            Source::Within(_) if is_wide && index % 2 == 1 => 0,
            _ => draw(instance, operand, random),
        })));
    }
    // Small numbers, as which sums of floats are exact in any order.
    let element = memory_element(instance);
    let memory = element.pack(
        (0..MEMORY / element.size()).map(|_| match element.is_float() {
            true => element.encode(random.below(16) as f64),
            false => random.next_u64(),
        }),
    );
    let active = (0..LANES).map(|_| u8::from(!is_partial || random.below(3) != 0));
    let lanes = if target.is_wave64() { 64 } else { 32 };
    let mut trial = Trial::new("k", [1; 3], [lanes, 1, 1])
        .bytes(Element::U8, inputs)
        .zeros(Element::U8, instance.results.len().max(1) * LANES * SLOT)
        .bytes(Element::U8, memory)
        .bytes(Element::U8, active.collect());
    trial.launch.allow_undefined_stores = true;
    trial.launch.step_limit = 1_000_000;
    trial
}

fn memory_element(instance: &Instance) -> Element {
    match instance.results.first() {
        Some(ty) if instance.name.contains("atomic.f") => ty.element(),
        _ => Element::U8,
    }
}

fn draw(instance: &Instance, operand: &Operand, random: &mut Random) -> u64 {
    let (element, name) = (operand.ty.element(), &instance.name);
    if let Source::Within(range) = &operand.source {
        return range.start + random.below(range.end - range.start);
    }
    let sign = 1 << (8 * element.size() - 1);
    if operand.ty.lane == "f128" {
        // Either limb may be the one with the sign and the exponent.
        let exponent = [0, 0, 0x3fff, 0x7fff][random.below(4) as usize] | random.below(2) << 15;
        return [0, exponent << 48, exponent << 48 | random.next_u64() >> 16]
            [random.below(3) as usize];
    }
    let kind = random.below(4);
    let mut one_of = |edges: &[u64]| edges[random.below(edges.len() as u64) as usize];
    if !element.is_float() {
        let sign = operand
            .ty
            .int_bits()
            .map_or(sign, |bits| 1 << (bits.min(64) - 1));
        return match kind {
            0 => one_of(&[
                0,
                1,
                2,
                u64::MAX,
                sign,
                sign - 1,
                31,
                32,
                0xff,
                0x7f_ffff,
                0x80_0000,
            ]),
            1 => random.below(70),
            _ => random.next_u64(),
        };
    }
    if matches(APPROXIMATE, name) || matches(TO_INTEGER, name) {
        return element.encode(random.between(0.25, 3.0));
    } else if matches("*atomic* *reduce.fadd *reduce.fsub *reduce.fmul", name) {
        return element.encode(random.below(16) as f64 - 4.0);
    }
    // LLVM selects `v_cmp_neq` for the predicate `one`, which is wrong for a NaN.
    let avoids_nans =
        name == "amdgcn.fcmp" && matches!(instance.operands[2].source, Source::Constant("6"));
    let infinity = element.encode(f64::INFINITY);
    let least_normal = infinity & infinity.wrapping_neg();
    let [nan, half, one, tie] =
        [if avoids_nans { 3.0 } else { f64::NAN }, 0.5, 1.0, 2.5].map(|it| element.encode(it));
    match kind {
        0 => {
            let edges = [
                0,
                1,
                least_normal - 1,
                least_normal,
                half,
                one,
                tie,
                infinity - 1,
                infinity,
                nan,
            ];
            one_of(&edges) | one_of(&[0, sign])
        }
        1 => random.below(infinity) | (random.below(2) * sign),
        _ => element.encode(random.between(-8.0, 8.0)),
    }
}

/// The bytes of `out` and of `memory`, each with its undefined bits.
type Outcome = [(Vec<u8>, Vec<u8>); 2];

fn run(trial: &Trial, device: &mut Device) -> Result<Outcome, String> {
    let buffers = trial.run_in_place(device)?.buffers;
    Ok([buffers[1], buffers[2]].map(|buffer| {
        let bytes = device.read(buffer).to_vec();
        let undefined = device.undefined_bits(buffer);
        let undefined = undefined.map_or_else(|| vec![0; bytes.len()], <[u8]>::to_vec);
        (bytes, undefined)
    }))
}

fn agree(
    instance: &Instance,
    trial: &Trial,
    expected: &Outcome,
    found: &Outcome,
) -> Result<(), String> {
    let results = instance.results.iter().enumerate().map(|(index, ty)| {
        let range = index * LANES * SLOT..(index + 1) * LANES * SLOT;
        (0, range, in_memory(ty).element())
    });
    for (buffer, range, element) in results.chain([(1, 0..MEMORY, memory_element(instance))]) {
        if expected[buffer] == found[buffer] {
            continue;
        }
        let elements = |(bytes, undefined): &(Vec<u8>, Vec<u8>)| {
            let [bytes, undefined] =
                [bytes, undefined].map(|it| element.unpack(&it[range.clone()]));
            Vec::from_iter(bytes.zip(undefined))
        };
        let pairs = elements(&expected[buffer])
            .into_iter()
            .zip(elements(&found[buffer]));
        for (index, ((theirs, open), (ours, undefined))) in pairs.enumerate() {
            let is_same = (theirs ^ ours | undefined) & !open == 0;
            if is_same || undefined == 0 && is_as_good(&instance.name, element, theirs, ours) {
                continue;
            }
            let at = index * element.size();
            let place = match buffer {
                0 => format!(
                    "for {}, byte {} of a result",
                    operands(instance, trial, at / SLOT),
                    at % SLOT
                ),
                _ => format!("byte {at} of memory"),
            };
            let ours = if undefined == 0 {
                element.show(ours)
            } else {
                "undefined".into()
            };
            return Err(format!("{place} is {ours}, not {}", element.show(theirs)));
        }
    }
    Ok(())
}

fn is_as_good(name: &str, element: Element, theirs: u64, ours: u64) -> bool {
    let Some((theirs, ours)) = element.float(theirs).zip(element.float(ours)) else {
        return false;
    };
    // These may return either zero when they are given both, and LLVM's two ways to subtract differ.
    let picks_a_zero =
        matches("*m??num *reduce.fmin *reduce.fmax *reduce.fsub", name) && theirs == ours;
    theirs.is_nan() && ours.is_nan()
        || picks_a_zero
        || matches(APPROXIMATE, name) && element.is_close(theirs, ours, 1.0, 1.0)
}

/// The operands of one lane, for a report.
fn operands(instance: &Instance, trial: &Trial, lane: usize) -> String {
    let (_, inputs) = trial.buffers().next().expect("the buffer of operands");
    let show = |(place, operand): (usize, &Operand)| {
        let start = (place * LANES + if operand.is_uniform { 0 } else { lane }) * SLOT;
        let limbs = operand.ty.int_bits().unwrap_or(1).div_ceil(64);
        let lanes = operand.ty.element().unpack(&inputs[start..]);
        let lanes = lanes.take(limbs * operand.ty.lanes.unwrap_or(1).min(4));
        let is_loaded = matches!(operand.source, Source::Any | Source::Within(_));
        is_loaded.then(|| Vec::from_iter(lanes.map(|bits| format!("{bits:#x}"))).join(" "))
    };
    let shown = instance.operands.iter().enumerate().filter_map(show);
    format!("({}) in lane {lane}", Vec::from_iter(shown).join(", "))
}
