//! Where each dword of a function's arguments and results goes.

use rgcn_gpus::{Feature, Target};
use rgcn_ir::{Block, Error, Function, Passing, Type};

use super::dwords::{self, Packing};

pub(super) const STACK_ALIGN: u32 = 16;
/// `v31` holds the work-item ids.
const VECTOR_ARGUMENTS: usize = 31;
const VECTOR_RESULTS: usize = 32;
/// `s16` to `s29`, and before them `s0` to `s3` where those hold no descriptor.
const SCALAR_ARGUMENTS: usize = 14;
const DESCRIPTOR_SGPRS: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ArgumentLocation {
    /// The next register of its bank.
    Vector,
    Scalar,
    /// A dword at this offset from the caller's stack pointer.
    Stack(u32),
    /// The bytes of a `by_value` argument.
    Bytes(u32),
}

#[derive(Clone)]
pub(super) struct Signature {
    /// Whether the first argument is the callee's address. It is not among `params`.
    pub is_indirect: bool,
    pub packing: Packing,
    pub params: Vec<(Type, Passing)>,
    /// Each has its offset.
    pub results: Vec<(Type, Passing)>,
    /// One for the address of the results, if they go to memory, and one for all that
    /// [`Packing::encode`] gives.
    pub places: Vec<ArgumentLocation>,
    pub stack_bytes: u32,
    pub result_dwords: usize,
    /// The size of the results, if they go to memory.
    pub result_memory: Option<u32>,
}

impl Signature {
    pub fn of(function: &Function, packing: Packing, target: Target) -> Result<Signature, Error> {
        let (callable, is_indirect) = (
            function.callable.as_deref().cloned().unwrap_or_default(),
            function.is_indirect(),
        );
        let params = function
            .params(Block::ENTRY)
            .iter()
            .enumerate()
            .skip(is_indirect.into());
        let params: Vec<_> = params
            .map(|(index, &param)| (function.ty(param), callable.param(index)))
            .collect();
        let (mut results, mut next, mut result_bytes) = (Vec::new(), 0_u64, 0);
        for (index, &ty) in function.results.iter().enumerate() {
            let (terms, size) = (callable.result(index), dwords::bytes_in_memory(ty));
            let offset = terms.offset.map_or(
                next.next_multiple_of(size.next_power_of_two().into()),
                u64::from,
            );
            next = offset + u64::from(size);
            result_bytes = next.max(result_bytes);
            results.push((
                ty,
                Passing {
                    offset: Some(offset as u32),
                    ..terms
                },
            ));
        }
        let result_dwords: usize = results
            .iter()
            .map(|&(ty, terms)| packing.count(ty, terms))
            .sum();
        let returns_in_memory = result_dwords > VECTOR_RESULTS;

        let mut places = Vec::from_iter(returns_in_memory.then_some(ArgumentLocation::Vector));
        let mut vectors = VECTOR_ARGUMENTS - places.len();
        let mut scalars = SCALAR_ARGUMENTS
            + if target.has(Feature::ArchitectedScratch) {
                DESCRIPTOR_SGPRS
            } else {
                0
            };
        let mut stack_bytes = 0_u64;
        let mut stack = |size: u32, align: u32| {
            let start = stack_bytes.next_multiple_of(align.max(4).into());
            stack_bytes = start + u64::from(size.max(4).next_multiple_of(4));
            start as u32
        };
        for &(ty, terms) in &params {
            if let Some(bytes) = terms.by_value {
                places.push(ArgumentLocation::Bytes(stack(bytes.size, bytes.align)));
                continue;
            }
            for _ in 0..packing.count(ty, terms) {
                places.push(if terms.is_scalar && scalars > 0 {
                    scalars -= 1;
                    ArgumentLocation::Scalar
                } else if vectors > 0 {
                    vectors -= 1;
                    ArgumentLocation::Vector
                } else {
                    ArgumentLocation::Stack(stack(4, 4))
                });
            }
        }
        if stack_bytes.max(result_bytes) > target.max_scratch_bytes().into() {
            let (name, target) = (&function.name, target.name());
            let message =
                format!("the arguments or results of `{name}` need more scratch than {target} has");
            return Err(Error::new(function.position, message));
        }
        Ok(Signature {
            is_indirect,
            packing,
            params,
            results,
            places,
            stack_bytes: stack_bytes as u32,
            result_dwords: if returns_in_memory { 0 } else { result_dwords },
            result_memory: returns_in_memory.then_some(result_bytes as u32),
        })
    }
}
