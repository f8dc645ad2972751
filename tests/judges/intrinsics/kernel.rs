//! The kernel that makes one call.
//!
//! One wave runs it, with four buffers. `in` and `out` have a [`SLOT`] for each lane of each operand
//! and result. `memory` has a [`CELL`] for each lane of each of two pointers; local and private
//! memory are copied from there and back. `active` says which lanes make the call.

use super::families::matches;
use super::instance::{Instance, Operand, Source};
use super::table::Type;
use rgcn_gpus::{Generation, Target};
use std::fmt::Write;

pub const LANES: usize = 64;
pub const SLOT: usize = 128;
pub const CELL: usize = 64;
/// The cells of two pointers, and as much again for accesses with an index.
pub const MEMORY: usize = 4 * LANES * CELL;

/// A module with the kernels `k0`, `k1` and so on.
pub fn module(instances: &[Instance], target: Target) -> String {
    let mut text = format!(
        "@shared = internal addrspace(3) global [{} x i8] poison, align 16\n",
        2 * LANES * CELL
    );
    for (index, instance) in instances.iter().enumerate() {
        let mut kernel = Kernel {
            instance,
            target,
            before: String::new(),
            after: String::new(),
            pointers: 0,
        };
        text += &kernel.text(index);
    }
    text
}

struct Kernel<'a> {
    instance: &'a Instance,
    target: Target,
    /// What all lanes do before the call, and after it.
    before: String,
    after: String,
    pointers: usize,
}

macro_rules! line {
    ($text:expr, $($format:tt)*) => {
        writeln!($text, $($format)*).expect("room for a string")
    };
}

impl Kernel<'_> {
    fn text(&mut self, index: usize) -> String {
        let instance = self.instance;
        let operands = instance.operands.iter().enumerate();
        let arguments = operands.map(|(place, it)| {
            let is_aligned =
                matches!(it.source, Source::Memory) && instance.name.ends_with(".atomic");
            format!(
                "{}{} {}",
                it.ty,
                if is_aligned { " align 8" } else { "" },
                self.operand(place, it)
            )
        });
        let arguments = Vec::from_iter(arguments).join(", ");
        let types = Vec::from_iter(instance.results.iter().map(Type::to_string)).join(", ");
        let (result, ty) = match instance.results.len() {
            0 => ("", "void".to_owned()),
            1 => ("%r = ", types),
            _ => ("%r = ", format!("{{ {types} }}")),
        };
        let strict = match matches("*.constrained.* ?et.rounding *et.fp*", &instance.name) {
            true => " strictfp",
            false => "",
        };
        // For a single wave, LLVM drops even the barriers that the target lacks.
        let most = if instance.name.contains("barrier") {
            4 * LANES
        } else {
            LANES
        };
        let stores = String::from_iter((0..instance.results.len()).map(|it| self.store(it, &ty)));
        format!(
            r#"; {label}
define amdgpu_kernel void @k{index}(ptr addrspace(1) noalias %in, ptr addrspace(1) noalias %out, ptr addrspace(1) %memory, ptr addrspace(1) noalias %active) convergent{strict} "amdgpu-flat-work-group-size"="1,{most}" {{
%id = call i32 @llvm.amdgcn.workitem.id.x(){strict}
%slot = mul i32 %id, {SLOT}
%cell = mul i32 %id, {CELL}
{before}%flag.at = getelementptr i8, ptr addrspace(1) %active, i32 %id
%flag = load i8, ptr addrspace(1) %flag.at
%calls = icmp ne i8 %flag, 0
br i1 %calls, label %call, label %done
call:
{result}call {ty} @{callee}({arguments}){strict}
{stores}br label %done
done:
{after}ret void
}}
"#,
            label = instance.label(),
            callee = instance.callee(),
            before = self.before,
            after = self.after,
        )
    }

    fn operand(&mut self, place: usize, operand: &Operand) -> String {
        let (name, ty) = (format!("%a{place}"), &operand.ty);
        let own = |offset| if operand.is_uniform { "0" } else { offset };
        match operand.source {
            Source::Constant(constant) => return constant_text(constant),
            Source::Cell => return own("%cell").to_owned(),
            Source::Memory => {
                self.memory(&name, operand, own("%cell"));
                // These take only the `alloca` itself.
                if self.instance.name.starts_with("lifetime.") {
                    return format!("{name}.base");
                }
            }
            Source::Any | Source::Within(_) => {
                let (start, slot, stored) = (place * LANES * SLOT, own("%slot"), in_memory(ty));
                let cast = if stored == *ty { "bitcast" } else { "trunc" };
                line!(
                    self.before,
                    "{name}.all = getelementptr i8, ptr addrspace(1) %in, i32 {start}
{name}.at = getelementptr i8, ptr addrspace(1) {name}.all, i32 {slot}
{name}.stored = load {stored}, ptr addrspace(1) {name}.at, align 16
{name} = {cast} {stored} {name}.stored to {ty}"
                );
            }
        }
        name
    }

    /// Defines `name` as a pointer, a vector of pointers or a descriptor.
    fn memory(&mut self, name: &str, operand: &Operand, cell: &str) {
        let (ty, start) = (&operand.ty, self.pointers % 2 * LANES * CELL);
        self.pointers += 1;
        line!(
            self.before,
            "{name}.global = getelementptr i8, ptr addrspace(1) %memory, i32 {start}"
        );
        let Some(space) = ty.space().filter(|&space| space != 8) else {
            self.descriptor(name, operand);
            let cast = if ty.lane == "p8" {
                "inttoptr"
            } else {
                "bitcast"
            };
            line!(self.before, "{name} = {cast} i128 {name}.bits to {ty}");
            return;
        };
        let pointer = format!("ptr addrspace({space})");
        let base = match space {
            1 => format!("getelementptr i8, {pointer} {name}.global, i32 0"),
            3 => format!("getelementptr i8, {pointer} @shared, i32 {start}"),
            5 => format!("alloca [{CELL} x i8], align 16, addrspace(5)"),
            7 => format!(
                "call {pointer} @llvm.amdgcn.make.buffer.rsrc.p7.p1(ptr addrspace(1) {name}.global, i16 0, i64 {}, i32 {})",
                LANES * CELL,
                self.format()
            ),
            _ => format!("addrspacecast ptr addrspace(1) {name}.global to {pointer}"),
        };
        let (cell, own) = if space == 5 {
            ("0", "0")
        } else {
            (cell, "%cell")
        };
        line!(self.before, "{name}.base = {base}");
        line!(
            self.before,
            "{name}.cell = getelementptr i8, {pointer} {name}.base, i32 {cell}"
        );
        let steps = ty.lanes.map_or("i32 0".to_owned(), |lanes| {
            let steps = (0..lanes).rev().map(|lane| format!("i32 {}", 8 * lane));
            format!("<{lanes} x i32> <{}>", Vec::from_iter(steps).join(", "))
        });
        line!(
            self.before,
            "{name} = getelementptr i8, {pointer} {name}.cell, {steps}"
        );
        if matches!(space, 3 | 5) {
            line!(
                self.before,
                "{name}.home = getelementptr i8, ptr addrspace(1) {name}.global, i32 %cell
{name}.copy = getelementptr i8, {pointer} {name}.base, i32 {own}
{name}.first = load <16 x i32>, ptr addrspace(1) {name}.home, align 16
store volatile <16 x i32> {name}.first, {pointer} {name}.copy, align 16"
            );
            line!(
                self.after,
                "{name}.last = load volatile <16 x i32>, {pointer} {name}.copy, align 16
store <16 x i32> {name}.last, ptr addrspace(1) {name}.home, align 16"
            );
        }
    }

    /// Defines `NAME.bits`. A divergent descriptor has another size in odd lanes.
    fn descriptor(&mut self, name: &str, operand: &Operand) {
        let stride = match self.instance.name.contains("struct") {
            true => LANES * CELL,
            false => 0,
        };
        let fixed = (stride as u128) << 48 | (2 * LANES as u128 * CELL as u128) << 64;
        let fixed = fixed | u128::from(self.format()) << 96;
        let lane = if operand.is_uniform { "0" } else { "%id" };
        line!(
            self.before,
            "{name}.address = ptrtoint ptr addrspace(1) {name}.global to i128
{name}.odd = trunc i32 {lane} to i1
{name}.rest = select i1 {name}.odd, i128 {}, i128 {fixed}
{name}.bits = or i128 {name}.address, {name}.rest",
            fixed + (16 << 64)
        );
    }

    /// The last word of a descriptor of dwords.
    fn format(&self) -> u32 {
        match self.target.generation() >= Generation::Gfx10 {
            true => 0x3102_7000,
            false => 0x2_7000,
        }
    }

    /// Stores one of the results, which together have the type `whole`.
    fn store(&self, index: usize, whole: &str) -> String {
        let (ty, name) = (&self.instance.results[index], format!("%r{index}"));
        let mut text = String::new();
        let mut value = "%r".to_owned();
        let mut step = |suffix: &str, make: &dyn Fn(&str) -> String| {
            line!(text, "{name}.{suffix} = {}", make(&value));
            value = format!("{name}.{suffix}");
        };
        if ty.lane == "token" {
            return text;
        } else if self.instance.results.len() > 1 {
            step("member", &|it| {
                format!("extractvalue {whole} {it}, {index}")
            });
        }
        if let Some(defined) = self.defined_lanes(ty) {
            let mask = ty.with_lane("i1");
            step("lanes", &|it| {
                format!(
                    "freeze {ty} {it}\n{defined}\n{name}.kept = select {mask} %defined, {ty} {name}.lanes, {ty} zeroinitializer"
                )
            });
            value = format!("{name}.kept");
        }
        let stored = in_memory(ty);
        let cast = match ty.space() {
            Some(_) => "ptrtoint",
            None if stored == *ty => "bitcast",
            None => "zext",
        };
        line!(
            text,
            "{name}.stored = {cast} {ty} {value} to {stored}
{name}.all = getelementptr i8, ptr addrspace(1) %out, i32 {}
{name}.at = getelementptr i8, ptr addrspace(1) {name}.all, i32 %slot
store {stored} {name}.stored, ptr addrspace(1) {name}.at, align 16",
            index * LANES * SLOT
        );
        text
    }

    /// For a vector-predicated operation, defines `%defined` as the lanes that are not poison.
    fn defined_lanes(&self, ty: &Type) -> Option<String> {
        let Instance { name, operands, .. } = self.instance;
        let lanes = ty
            .lanes
            .filter(|_| name.contains("vp.") && name != "vp.merge")?;
        let (mask, length) = (ty.with_lane("i1"), operands.len() - 1);
        let is_mask = |operand: &Operand| operand.ty == mask && name != "vp.select";
        let enabled = match operands.iter().rposition(is_mask) {
            Some(place) => format!("%a{place}"),
            None => "splat (i1 true)".to_owned(),
        };
        Some(format!(
            "%power = shl i32 1, %a{length}
%below = sub i32 %power, 1
%bits = trunc i32 %below to i{lanes}
%within = bitcast i{lanes} %bits to {mask}
%defined = and {mask} %within, {enabled}"
        ))
    }
}

/// The type that buffers hold for `ty`: one whose lanes are whole elements.
pub fn in_memory(ty: &Type) -> Type {
    match (ty.int_bits(), ty.space()) {
        (Some(bits), _) => ty.with_lane(&format!("i{}", bits.next_power_of_two().max(8))),
        (_, Some(7)) => ty.with_lane("i256"),
        (_, Some(8)) => ty.with_lane("i128"),
        (_, Some(_)) => ty.with_lane("i64"),
        _ => ty.clone(),
    }
}

/// `!word` is a metadata string, and `!{word}` a node that holds one.
fn constant_text(constant: &str) -> String {
    let Some(metadata) = constant.strip_prefix('!') else {
        return constant.to_owned();
    };
    match metadata.trim_matches(['{', '}']) {
        "" => constant.to_owned(),
        word if word == metadata => format!("!\"{word}\""),
        word => format!("!{{!\"{word}\"}}"),
    }
}
