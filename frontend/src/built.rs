//! A module that is built in memory, in the form that the parsers make of their inputs.
//!
//! It names no target, and a [`Reader`](crate::Reader) lowers it without changing it. Only the
//! length of a matrix fragment depends on the target, so a module with fragments has its index
//! copied and completed for each compilation.

use rgcn_ir::{Error, Limits, Module, Position, Type};

use crate::fragment::{Fragment, Role};
use crate::lower::Flow;
use crate::syntax::{Body, TypeId, Types, Unit};
use crate::{Options, Parsed};

/// The length of a fragment's vector until the target is known. No other vector may have it.
pub const OPEN_LENGTH: u32 = 255;

/// A matrix fragment, without the target's layout.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OpenFragment {
    pub role: Role,
    pub sides: (u32, u32),
    /// The elements that the layout is for.
    pub element: Type,
}

pub struct Built {
    pub(crate) parsed: Parsed,
    /// By the numbers that the unit's functions give. They have passed the type checks.
    pub bodies: Vec<Body>,
    pub wave_size: Option<u32>,
    fragments: Vec<(TypeId, OpenFragment)>,
    /// Where the bodies first use each of those.
    pub fragment_uses: Vec<(TypeId, u32)>,
}

impl Default for Built {
    fn default() -> Built {
        let mut parsed = Parsed::default();
        parsed.unit.types = Types::ready();
        Built {
            parsed,
            bodies: Vec::new(),
            wave_size: None,
            fragments: Vec::new(),
            fragment_uses: Vec::new(),
        }
    }
}

impl Built {
    #[inline]
    pub fn unit(&self) -> &Unit {
        &self.parsed.unit
    }

    #[inline]
    pub fn unit_mut(&mut self) -> &mut Unit {
        &mut self.parsed.unit
    }

    /// The vector of `lane`s that will have the length of the fragment's.
    pub fn fragment_type(&mut self, fragment: OpenFragment, lane: TypeId) -> TypeId {
        let types = &mut self.parsed.unit.types;
        let is_same = |&&(ty, other): &&(TypeId, _)| other == fragment && types.lanes(ty).0 == lane;
        if let Some(&(ty, _)) = self.fragments.iter().find(is_same) {
            return ty;
        }
        let ty = types.named();
        types.define_vector(ty, lane, OPEN_LENGTH);
        self.fragments.push((ty, fragment));
        ty
    }

    pub fn open_fragment(&self, ty: TypeId) -> Option<OpenFragment> {
        let found = self.fragments.iter().find(|fragment| fragment.0 == ty);
        found.map(|fragment| fragment.1)
    }

    /// Takes the module's wave size, unless the caller has chosen one.
    pub(crate) fn settle(&self, options: &mut Options, module: &mut Module) {
        if let Some(lanes) = self.wave_size.filter(|_| options.open.wave_size) {
            // The caller refuses a size that the target lacks.
            options.target = (options.target.with_wave_size(lanes)).unwrap_or(options.target);
            module.wave_size = Some(lanes);
        }
        options.open.wave_size = false;
    }

    /// The index for this compilation, if the module's own will not do.
    pub(crate) fn specialize(
        &self,
        options: &Options,
        limits: Limits,
    ) -> Result<Option<Parsed>, Error> {
        if self.fragments.is_empty() && self.unit().types.limits == limits {
            return Ok(None);
        }
        let mut unit = self.unit().clone();
        unit.types.limits = limits;
        for &(ty, open) in &self.fragments {
            match Fragment::new(options.target, open.role, open.sides, open.element) {
                Ok(fragment) => {
                    let lane = unit.types.lanes(ty).0;
                    unit.types.define_vector(ty, lane, fragment.vector_len());
                    unit.fragments.push((ty, fragment));
                }
                Err(problem) => {
                    if let Some(&(_, at)) = self.fragment_uses.iter().find(|used| used.0 == ty) {
                        let message = format!("a matrix fragment {problem}");
                        return Err(Error::new(Position::at(at as usize), message));
                    }
                }
            }
        }
        unit.types.measure_again();
        Ok(Some(Parsed {
            unit,
            ..Parsed::default()
        }))
    }
}

/// An operand that comes from another block.
#[derive(Clone, Copy, Debug)]
pub struct DistantUse {
    pub defined_in: u32,
    pub used_in: u32,
    pub at: u32,
}

pub fn is_reachable(body: &Body, block: u32) -> bool {
    let mut flow = Flow::default();
    flow.compute(body);
    (flow.rank(block as usize) as usize) < flow.order.len()
}

/// The first use that can be reached without passing its definition.
pub fn first_undominated(body: &Body, uses: &[DistantUse]) -> Option<DistantUse> {
    if uses.is_empty() {
        return None;
    }
    let mut flow = Flow::default();
    flow.compute(body);
    uses.iter().copied().find(|used| {
        let [definition, user] = [used.defined_in, used.used_in].map(|it| flow.rank(it as usize));
        (user as usize) < flow.order.len() && !flow.dominates(definition, user)
    })
}
