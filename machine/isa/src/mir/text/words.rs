//! The words that the printer and the parser share.

use crate::mir::{AliasSet, Bank, Function};
use crate::{BufferAddressing, Cache, Dpp, Dpp8, Modifiers, OutputModifier, Sdwa};

pub(super) const BANKS: [(&str, Bank); 3] =
    [("%s", Bank::Sgpr), ("%v", Bank::Vgpr), ("%a", Bank::Agpr)];

pub(super) const ALIAS_SETS: [(&str, AliasSet); 4] = [
    ("private", AliasSet::PRIVATE),
    ("local", AliasSet::LOCAL),
    ("global", AliasSet::GLOBAL),
    ("all", AliasSet::ALL),
];

/// A number that is written as `name:value`, unless it is zero.
pub(super) struct Field<T> {
    pub name: &'static str,
    pub get: fn(&T) -> i64,
    pub set: fn(&mut T, i64),
}

const fn field<T>(name: &'static str, get: fn(&T) -> i64, set: fn(&mut T, i64)) -> Field<T> {
    Field { name, get, set }
}

fn given(value: Option<u32>) -> i64 {
    value.unwrap_or(0).into()
}

/// What the scheduler and the allocator read of a kernel's description.
#[rustfmt::skip]
pub(super) const KERNEL_FIELDS: &[Field<Function>] = &[
    field("group_size", |f| given(f.info.max_work_group_size), |f, n| f.info.max_work_group_size = Some(n as u32)),
    field("lds_bytes", |f| f.info.lds_bytes.into(), |f, n| f.info.lds_bytes = n as u32),
    field("dynamic_lds", |f| f.limits.dynamic_lds.into(), |f, n| f.limits.dynamic_lds = n as u32),
    field("scratch", |f| f.info.inputs.scratch.into(), |f, n| f.info.inputs.scratch = n != 0),
    field("scratch_bytes", |f| f.info.scratch_bytes.into(), |f, n| f.info.scratch_bytes = n as u32),
    field("min_waves", |f| given(f.limits.min_waves), |f, n| f.limits.min_waves = Some(n as u32)),
    field("max_waves", |f| given(f.limits.max_waves), |f, n| f.limits.max_waves = Some(n as u32)),
    field("max_sgprs", |f| given(f.limits.max_sgprs), |f, n| f.limits.max_sgprs = Some(n as u32)),
    field("max_vgprs", |f| given(f.limits.max_vgprs), |f, n| f.limits.max_vgprs = Some(n as u32)),
];

const NO_DPP: Dpp = Dpp {
    control: 0,
    row_mask: 0,
    bank_mask: 0,
    bound_ctrl: false,
    fetch_inactive: false,
};
const NO_DPP8: Dpp8 = Dpp8 {
    lanes: 0,
    fetch_inactive: false,
};

fn set_addressing(mods: &mut Modifiers, number: i64) {
    use BufferAddressing::*;
    let known = [Offen, Idxen, Bothen, Addr64]
        .into_iter()
        .find(|&mode| mode as i64 == number);
    *mods = mods.with_addressing(known.unwrap_or_default());
}

/// `imm` holds the controls of SDWA and DPP too.
#[rustfmt::skip]
pub(super) const MODIFIERS: &[Field<Modifiers>] = &[
    field("addressing", |m| m.addressing() as i64, set_addressing),
    field("sdwa", |m| m.has_sdwa().into(), |m, _| *m = m.with_sdwa(Sdwa::default()).with_offset(m.offset())),
    field("dpp", |m| m.dpp().is_some().into(), |m, _| *m = m.with_dpp(NO_DPP).with_offset(m.offset())),
    field("dpp8", |m| m.dpp8().is_some().into(), |m, _| *m = m.with_dpp8(NO_DPP8).with_offset(m.offset())),
    field("imm", |m| m.offset().into(), |m, n| *m = m.with_offset(n as i32)),
    field("neg", |m| m.neg.into(), |m, n| m.neg = n as u8),
    field("abs", |m| m.abs.into(), |m, n| m.abs = n as u8),
    field("op_sel", |m| m.op_sel.into(), |m, n| m.op_sel = n as u8),
    field("op_sel_hi", |m| m.op_sel_hi.into(), |m, n| m.op_sel_hi = n as u8),
    field("clamp", |m| m.clamp.into(), |m, n| m.clamp = n != 0),
    field("omod", |m| m.omod as i64, |m, n| m.omod = OutputModifier::from_bits(n as u32)),
    field("cache", |m| m.cache.bits().into(), |m, n| m.cache = Cache::from_bits_retain(n as u8)),
];
