//! Where each IR value is, and copies of it in the form that an instruction needs.
//!
//! - A value is in VGPRs if it is divergent or a vector instruction computed it, and otherwise in
//!   SGPRs or constant.
//! - A value of several dwords may be kept as separate *parts*, and is put together only where that
//!   is needed.
//! - The bits above a value's own are unspecified, unless [`Upper`] says more.
//! - An `i1` is a lane mask with anything in its inactive lanes. Where it must outlive the lanes'
//!   time together, it is 0 or 1 in a VGPR.

use cranelift_entity::EntityRef;
use rgcn_ir::{Op, Space, Type, Value};
use rgcn_isa::mir::{Bank, Operand, VReg};
use rgcn_isa::{Opcode, program};
use smallvec::SmallVec;

use crate::invariants::Invariants;
use crate::lowering::Lowering;

pub(crate) type Dwords = SmallVec<[Operand; 8]>;

/// What fills the dword above a value of 8 or 16 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Upper {
    Unspecified,
    Zero,
    Sign,
}

#[derive(Clone, Copy)]
struct Lowered {
    /// Absent if there are only parts.
    whole: Operand,
    first_part: u32,
    upper: Upper,
    is_vector: bool,
}

/// Where some values were before they were selected again.
pub(crate) struct Saved(Vec<(Value, Lowered)>);

const NO_PARTS: u32 = u32::MAX;
const NOT_LOWERED: Lowered = Lowered {
    whole: Operand::None,
    first_part: NO_PARTS,
    upper: Upper::Unspecified,
    is_vector: false,
};

/// Something that a block has computed on the side, and may use again.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Derived {
    Copy(Operand, Bank, u8),
    Whole(Value, Bank),
    Mask(Value),
    /// A pair of registers that starts with this dword.
    LowOfPair(Value),
    Extended(Value, bool),
    /// The unsigned 64-bit product of two dwords.
    Product(Operand, Operand),
    /// A register plus a constant.
    Sum(Operand, i64),
    /// The flag of a `div_scale` with these operands.
    ScaleFlag(Value, Value, u32),
    /// The descriptor through which gfx7 reaches global memory.
    GlobalDescriptor,
}

impl Derived {
    fn slot(self) -> usize {
        let number = |operand: Operand| match operand {
            Operand::Const(constant) => constant.bits(),
            _ => operand.vreg().map_or(0, |vreg| vreg.first().into()),
        };
        let key = match self {
            Derived::Copy(operand, bank, _) => number(operand) ^ (bank as u64) << 40,
            Derived::Whole(value, _)
            | Derived::Mask(value)
            | Derived::LowOfPair(value)
            | Derived::Extended(value, _) => !(value.index() as u64),
            Derived::Product(a, b) => number(a) << 32 ^ number(b),
            Derived::Sum(operand, addend) => number(operand) << 24 ^ addend as u64,
            Derived::ScaleFlag(value, _, which) => (value.index() as u64) << 32 | u64::from(which),
            Derived::GlobalDescriptor => u64::MAX >> 1,
        };
        (key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - RECENT_SLOTS.ilog2())) as usize
    }
}

/// The size of the table of [`Derived`] values. One that is pushed out is computed again.
const RECENT_SLOTS: usize = 128;

#[derive(Default)]
pub(crate) struct Values {
    pub invariants: Invariants,
    /// Each result of inline assembly, with its call and its number.
    pub call_results: Vec<(Value, u32, Operand)>,
    places: Vec<Lowered>,
    parts: Vec<Operand>,
    /// For the later access of a pair, the earlier one. It is empty until there is a pair.
    partners: Vec<Option<Value>>,
    /// The first dword and the instruction of each plain 16-bit load from LDS, in order.
    pub half_loads: Vec<(u32, u32)>,
    /// Edges bind the registers that these had.
    adopted_params: Vec<(Value, Lowered)>,
    /// For the scheduler, from the region at hand.
    pub requests: Vec<program::Marker>,
    recent: Vec<(u64, Derived, Operand)>,
    /// Counts blocks, so that the table never needs clearing.
    epoch: u64,
}

impl Values {
    pub fn reset(&mut self, value_count: usize) {
        rgcn_isa::refill(&mut self.places, value_count, NOT_LOWERED);
        self.parts.clear();
        self.call_results.clear();
        self.partners.clear();
        self.half_loads.clear();
        self.requests.clear();
        self.adopted_params.clear();
        self.recent.resize(
            RECENT_SLOTS,
            (0, Derived::Mask(Value::new(0)), Operand::None),
        );
        self.forget_derived();
    }

    pub fn save(&self, values: impl Iterator<Item = Value>) -> Saved {
        Saved(
            values
                .map(|value| (value, self.places[value.index()]))
                .collect(),
        )
    }

    pub fn restore(&mut self, saved: Saved) {
        for (value, place) in saved.0 {
            self.places[value.index()] = place;
        }
    }

    pub fn restore_params(&mut self) {
        while let Some((param, place)) = self.adopted_params.pop() {
            self.places[param.index()] = place;
        }
    }

    pub fn partner_of(&self, access: Value) -> Option<Value> {
        self.partners.get(access.index()).copied().flatten()
    }

    pub fn set_partner(&mut self, later: Value, earlier: Value) {
        self.partners.resize(self.places.len(), None);
        self.partners[later.index()] = Some(earlier);
    }

    pub fn half_load(&self, result: Operand) -> Option<u32> {
        let found = (self.half_loads).binary_search_by_key(&result.vreg()?.first(), |load| load.0);
        Some(self.half_loads[found.ok()?].1)
    }

    /// Copies hold only for the lanes of the block that made them.
    pub fn forget_derived(&mut self) {
        self.epoch += 1;
    }

    pub fn recall(&self, key: Derived) -> Option<Operand> {
        let (epoch, known, operand) = self.recent[key.slot()];
        (epoch == self.epoch && known == key).then_some(operand)
    }

    pub fn remember(&mut self, key: Derived, operand: Operand) {
        self.recent[key.slot()] = (self.epoch, key, operand);
    }
}

#[inline]
pub(crate) fn is_vector(operand: Operand) -> bool {
    operand.vreg().is_some_and(|vreg| vreg.bank().is_vector())
}

/// The dwords as one operand, if they are adjacent in one register or make a constant.
fn adjacent(lowering: &Lowering, dwords: &[Operand]) -> Option<Operand> {
    match *dwords {
        [only] => Some(only),
        [Operand::Const(low), Operand::Const(high)] => {
            Some(Operand::imm64(low.bits() | high.bits() << 32))
        }
        [Operand::Virtual(first), ..] => {
            let owner = lowering.mir.owner(first.first());
            let offset = (first.first() - owner.first()) as usize;
            let fits = offset + dwords.len() <= owner.dwords().into();
            let run = fits.then(|| owner.part(offset as u8, dwords.len() as u8))?;
            (0..)
                .zip(dwords)
                .all(|(index, &dword)| dword == run.dword(index).into())
                .then_some(run.into())
        }
        _ => dwords
            .iter()
            .all(|&dword| dword == Operand::Undef)
            .then_some(Operand::Undef),
    }
}

/// Defining values.
impl Lowering<'_> {
    #[inline]
    pub fn define(&mut self, value: Value, whole: impl Into<Operand>) {
        self.define_narrow(value, whole, Upper::Unspecified);
    }

    #[inline]
    pub fn define_narrow(&mut self, value: Value, whole: impl Into<Operand>, upper: Upper) {
        let whole = whole.into();
        self.values.places[value.index()] = Lowered {
            whole,
            first_part: NO_PARTS,
            upper,
            is_vector: is_vector(whole),
        };
    }

    pub fn define_parts(&mut self, value: Value, dwords: &[Operand]) {
        if let Some(whole) = adjacent(self, dwords) {
            return self.define(value, whole);
        }
        let is_vector = dwords.iter().any(|&dword| is_vector(dword));
        let mut place = Lowered {
            first_part: self.values.parts.len() as u32,
            is_vector,
            ..NOT_LOWERED
        };
        self.values.parts.extend_from_slice(dwords);
        // Its users may be in a loop, which is no place to put it together.
        if self.analysis.usage.of(value).in_other_block
            && dwords.iter().any(|dword| dword.vreg().is_some())
        {
            place.whole = self
                .tuple(if is_vector { Bank::Vgpr } else { Bank::Sgpr }, dwords)
                .into();
        }
        self.values.places[value.index()] = place;
    }

    /// Marks a vector value that its users will put together from its operands.
    pub fn define_unbuilt(&mut self, value: Value) {
        self.values.places[value.index()] = Lowered {
            is_vector: true,
            ..NOT_LOWERED
        };
    }

    /// Gives `value` the registers of `original`.
    pub fn define_as(&mut self, value: Value, original: Value) {
        self.values.places[value.index()] = self.place(original);
    }

    /// Registers for a value that is in none yet: a parameter, or the result of a memory access.
    pub fn new_register(&mut self, bank: Bank, ty: Type) -> VReg {
        self.mir.vreg(bank, ty.dwords() as u8)
    }
}

/// Reading values.
impl Lowering<'_> {
    #[inline(always)]
    fn place(&mut self, value: Value) -> Lowered {
        let place = self.values.places[value.index()];
        if !place.whole.is_none() || place.first_part != NO_PARTS {
            place
        } else {
            Lowered {
                whole: self.make_operand(value),
                upper: Upper::Zero,
                ..NOT_LOWERED
            }
        }
    }

    #[inline(always)]
    fn floating_operand(&self, value: Value) -> Operand {
        let inst = &self.function[value];
        match (inst.op, inst.constant_bits()) {
            (_, Some(bits)) if inst.ty == Type::I1 => self.constant_mask(bits != 0),
            (_, Some(bits)) => Operand::imm64(bits),
            (Op::StackAddr, _) => Operand::imm(self.layout.slot(inst.slot())),
            (Op::GlobalAddr, _) if inst.ty.space() == Some(Space::Local) => {
                Operand::imm(self.layout.global(inst.global()))
            }
            // An undefined value, or one whose selection has failed.
            _ => Operand::Undef,
        }
    }

    /// Computes the addresses of the variables that the kernel uses. This overwrites SCC, so it is
    /// done ahead.
    pub fn define_variable_addresses(&mut self) {
        for &address in &self.analysis.usage.addresses {
            let inst = &self.function[address];
            if inst.ty.bits() == 64 {
                let pair = self
                    .mir
                    .global_address(program::GlobalId(self.layout.global(inst.global())), 0);
                self.define(address, pair);
            }
        }
    }

    /// Whether any part of it is in a vector register.
    #[inline]
    pub fn is_vector(&self, value: Value) -> bool {
        self.values.places[value.index()].is_vector
    }

    /// Whether its dwords are in a row already.
    pub fn is_whole(&self, value: Value) -> bool {
        !self.values.places[value.index()].whole.is_none()
            || self
                .values
                .recall(Derived::Whole(value, Bank::Vgpr))
                .is_some()
    }

    /// A value as one operand, in whichever bank it is.
    #[inline(always)]
    pub fn operand(&mut self, value: Value) -> Operand {
        match self.values.places[value.index()].whole {
            Operand::None => self.make_operand(value),
            whole => whole,
        }
    }

    #[inline(never)]
    fn make_operand(&mut self, value: Value) -> Operand {
        match self.values.places[value.index()].first_part {
            NO_PARTS => self.floating_operand(value),
            _ => self.joined_parts(value),
        }
    }

    #[inline(never)]
    fn joined_parts(&mut self, value: Value) -> Operand {
        let place = self.place(value);
        self.register(
            value,
            if place.is_vector {
                Bank::Vgpr
            } else {
                Bank::Sgpr
            },
        )
        .into()
    }

    #[inline]
    pub fn dword(&mut self, value: Value, index: u32) -> Operand {
        match self.values.places[value.index()].first_part {
            NO_PARTS => self.operand(value).dword(index as u8),
            first => self.values.parts[(first + index) as usize],
        }
    }

    pub fn halves(&mut self, value: Value) -> [Operand; 2] {
        [self.dword(value, 0), self.dword(value, 1)]
    }

    pub fn dwords(&mut self, value: Value) -> Dwords {
        let count = self.ty(value).dwords();
        match self.place(value) {
            Lowered {
                first_part: NO_PARTS,
                whole,
                ..
            } => {
                let mut dwords = Dwords::new();
                (0..count).for_each(|index| dwords.push(whole.dword(index as u8)));
                dwords
            }
            place => Dwords::from_slice(
                &self.values.parts[place.first_part as usize..][..count as usize],
            ),
        }
    }

    /// A value in registers of one bank. Only a uniform value may be asked for in SGPRs.
    pub fn register(&mut self, value: Value, bank: Bank) -> VReg {
        let place = self.place(value);
        let count = self.ty(value).dwords();
        if place.first_part == NO_PARTS
            || place.whole.vreg().is_some_and(|whole| whole.bank() == bank)
        {
            return self.in_bank(place.whole, bank, count as u8);
        }
        self.derived_register(Derived::Whole(value, bank), |this| {
            let dwords = this.dwords(value);
            let whole = this.tuple(bank, &dwords);
            if bank == Bank::Vgpr && this.function[value].op == Op::Build {
                let lanes = this.function.operands(value);
                for (&lane, offset) in lanes
                    .iter()
                    .zip(0..)
                    .filter(|_| lanes.len() == dwords.len())
                {
                    this.adopt(lane, whole.dword(offset));
                }
            }
            whole
        })
    }

    /// Whether a dword's register can become part of a tuple, so that putting it there takes no move.
    pub fn is_loose(&self, dword: Operand) -> bool {
        (dword.vreg()).is_some_and(|vreg| {
            vreg.bank() == Bank::Vgpr && self.mir.owner(vreg.first()).dwords() == 1
        })
    }

    /// Lets the later users of a value of this block read its copy in a tuple. The original then
    /// dies at the copy, which costs no move.
    pub fn adopt(&mut self, mut value: Value, copy: VReg) {
        let uniformity = &self.analysis.uniformity;
        while self.ty(value).bits() == 32
            && self.is_loose(self.values.places[value.index()].whole)
            && self.body_index == Some(uniformity.block_index(value))
            && !self.function[value].op.is_floating()
            && !self.is_awake
        {
            if self.function[value].op == Op::Param {
                let place = self.values.places[value.index()];
                self.values.adopted_params.push((value, place));
            }
            self.define(value, copy);
            let Some(cast) = self.defined_by(value, Op::Bitcast) else {
                break;
            };
            value = cast.args[0];
        }
    }

    /// A value of up to 32 bits, extended to 32.
    pub fn extended(&mut self, value: Value, signed: bool) -> Operand {
        let (ty, place) = (self.ty(value), self.place(value));
        let bits = ty.bits();
        let source = self.operand(value);
        if let Some(constant) = source.constant() {
            let constant = constant & ty.lane_mask();
            return Operand::imm(if signed {
                ty.sign_extend(constant) as u32
            } else {
                constant as u32
            });
        }
        if bits == 32 || place.upper == if signed { Upper::Sign } else { Upper::Zero } {
            return source;
        }
        self.derived(Derived::Extended(value, signed), |this| {
            let (source, offset) = this.origin(value);
            this.bit_field(source, offset, bits, signed)
        })
    }

    pub fn upper(&mut self, value: Value) -> Upper {
        self.place(value).upper
    }

    /// An `i1` as a lane mask.
    pub fn mask(&mut self, value: Value) -> Operand {
        match self.operand(value) {
            Operand::Undef => self.constant_mask(false),
            flag if is_vector(flag) => self.derived(Derived::Mask(value), |this| {
                this.valu(Opcode::VCmpNeU32, &[Operand::imm(0), flag])
            }),
            mask => mask,
        }
    }

    /// An `i1` as 0 or 1 for each lane.
    pub fn flag(&mut self, value: Value) -> Operand {
        match self.operand(value) {
            Operand::Const(mask) => Operand::imm((mask.bits() != 0).into()),
            flag if is_vector(flag) || flag == Operand::Undef => flag,
            mask => self.valu(
                Opcode::VCndmaskB32,
                &[Operand::imm(0), Operand::imm(1), mask],
            ),
        }
    }
}

/// Copies.
impl Lowering<'_> {
    pub fn derived(&mut self, key: Derived, compute: impl FnOnce(&mut Self) -> Operand) -> Operand {
        self.values.recall(key).unwrap_or_else(|| {
            let operand = compute(self);
            self.values.remember(key, operand);
            operand
        })
    }

    fn derived_register(&mut self, key: Derived, compute: impl FnOnce(&mut Self) -> VReg) -> VReg {
        self.values
            .recall(key)
            .and_then(Operand::vreg)
            .unwrap_or_else(|| {
                let register = compute(self);
                self.values.remember(key, register.into());
                register
            })
    }

    /// The operand in registers of a bank. Going from a vector bank to SGPRs reads the first lane.
    /// It keeps SCC.
    #[inline]
    pub fn in_bank(&mut self, source: Operand, bank: Bank, dwords: u8) -> VReg {
        match source {
            Operand::Virtual(vreg) if vreg.bank() == bank => vreg,
            _ => self.derived_register(Derived::Copy(source, bank, dwords), |this| {
                this.copy(source, bank, dwords)
            }),
        }
    }

    fn copy(&mut self, source: Operand, bank: Bank, dwords: u8) -> VReg {
        if let Some(copy) = self.invariant_copy(source, bank, dwords) {
            return copy;
        }
        let copy = self.mir.vreg(bank, dwords);
        if bank == Bank::Sgpr && is_vector(source) {
            for index in 0..dwords {
                let dword = self.in_bank(source.dword(index), Bank::Vgpr, 1);
                self.mir.push(
                    Opcode::VReadfirstlaneB32,
                    &[copy.dword(index).into()],
                    &[dword.into()],
                );
            }
        } else {
            self.mir.copy(copy, source);
        }
        copy
    }

    #[inline]
    pub fn vgpr(&mut self, source: Operand) -> Operand {
        self.in_bank(source, Bank::Vgpr, source.dwords()).into()
    }

    /// A uniform operand as SGPRs or a constant.
    #[inline]
    pub fn scalar(&mut self, source: Operand) -> Operand {
        if is_vector(source) {
            self.in_bank(source, Bank::Sgpr, source.dwords()).into()
        } else {
            source
        }
    }

    /// Single dwords as a run of registers.
    pub fn tuple(&mut self, bank: Bank, dwords: &[Operand]) -> VReg {
        if let Some(whole) = adjacent(self, dwords) {
            return self.in_bank(whole, bank, dwords.len() as u8);
        }
        let parts: Dwords = dwords
            .iter()
            .map(|&dword| {
                if bank == Bank::Sgpr {
                    self.scalar(dword)
                } else {
                    dword
                }
            })
            .collect();
        let whole = self.mir.vreg(bank, dwords.len() as u8);
        self.mir.tuple(whole, &parts);
        whole
    }

    /// Two dwords as one operand, in VGPRs if either is.
    pub fn pair(&mut self, halves: [Operand; 2]) -> Operand {
        let bank = if halves.into_iter().any(is_vector) {
            Bank::Vgpr
        } else {
            Bank::Sgpr
        };
        adjacent(self, &halves).unwrap_or_else(|| self.tuple(bank, &halves).into())
    }
}
