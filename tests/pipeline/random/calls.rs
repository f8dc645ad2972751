//! Helper functions and their calls: inlined, direct, recursive and through pointers. Also the
//! dynamic stack.

use super::body::{Body, Spread, Taste, pick};
use super::generate::Globals;
use super::launch::{SLICE, Shape};
use super::memory::{Kind, PLACE_ALIGN, Place};
use rgcn_gpus::Target;
use rgcn_ir::{
    Access, Block, Builder, Function, FunctionId, Global, GlobalId, Inlining, IntCond, Module, Op,
    Passing, Space, StackSlot, Type, Value,
};
use rgcn_tests::random::Random;

const FLAT: Type = Type::ptr(Space::Flat);
const PRIVATE: Type = Type::ptr(Space::Private);
const GLOBAL: Type = Type::ptr(Space::Global);
const MAX_DEPTH: u64 = 3;
/// Every helper starts with a slice, a depth of recursion and an `i32`.
const FIXED_PARAMS: [Type; 3] = [FLAT, Type::I32, Type::I32];

/// One function, or two with the same signature.
#[derive(Clone)]
pub struct Callee {
    ids: Vec<FunctionId>,
    params: Vec<(Type, Passing)>,
    results: Vec<Type>,
    is_convergent: bool,
    /// Each calls the other, or itself.
    recurses: bool,
    /// For calls through a pointer: the signature, and the functions' addresses.
    indirect: Option<(FunctionId, Vec<GlobalId>)>,
}

pub fn helpers(
    module: &mut Module,
    random: &mut Random,
    (target, taste): (Target, Taste),
    (shape, globals): (Shape, Globals),
) -> Vec<Callee> {
    let mut callees: Vec<Callee> = Vec::new();
    for index in 0..pick(random, &[0, 0, 0, 1, 1, 2, 3]) {
        let is_convergent = random.below(2) == 0;
        let taste = Taste {
            has_barriers: false,
            cross_lane: taste.cross_lane * u64::from(is_convergent),
            ..taste
        };
        let usable: Vec<_> = callees
            .iter()
            .filter(|each| is_convergent || !each.is_convergent)
            .cloned()
            .collect();
        let mut unused = Function::default();
        let mut chooser = Body::new(
            Builder::new(&mut unused),
            Random::new(random.next_u64()),
            target,
            taste,
            &[],
        );
        let (params, results) = chooser.choose_signature();
        let ids = (0..pick(random, &[1, 1, 2]))
            .map(|twin| module.add_function(&format!("helper{index}_{twin}")));
        let (ids, recurses) = (ids.collect(), random.below(5) == 0);
        let mut callee = Callee {
            ids,
            params,
            results,
            is_convergent,
            recurses,
            indirect: None,
        };
        // Which lanes make an indirect call together is LLVM's own affair.
        if callee.ids.len() > 1 && random.below(4) != 0 && !(is_convergent && taste.for_llvm) {
            callee.indirect = Some(add_signature(module, &callee, &format!("pointer{index}")));
        }
        for (twin, &id) in callee.ids.iter().enumerate() {
            let function = &mut module.functions[id];
            let terms = function.callable_mut();
            terms.inlining = pick(
                random,
                &[
                    Inlining::Always,
                    Inlining::ByCost,
                    Inlining::Never,
                    Inlining::Never,
                ],
            );
            terms.params = callee.params.iter().map(|&(_, terms)| terms).collect();
            let body = Body::new(
                Builder::new(function),
                Random::new(random.next_u64()),
                target,
                taste,
                &usable,
            );
            body.helper(&callee, twin, shape, globals);
        }
        callees.push(callee);
    }
    callees
}

fn add_signature(module: &mut Module, callee: &Callee, name: &str) -> (FunctionId, Vec<GlobalId>) {
    let id = module.add_function(name);
    let function = &mut module.functions[id];
    function.add_block();
    for (ty, terms) in
        std::iter::once((GLOBAL, Passing::default())).chain(callee.params.iter().copied())
    {
        function.add_param(Block::ENTRY, ty);
        function.callable_mut().params.push(terms);
    }
    (function.callable_mut().is_indirect, function.results) = (true, callee.results.clone());
    (
        id,
        callee
            .ids
            .iter()
            .map(|&id| {
                module
                    .globals
                    .push(Global::code(&module.functions[id].name, id))
            })
            .collect(),
    )
}

impl Body<'_> {
    /// Some have more arguments and results than there are registers for.
    fn choose_signature(&mut self) -> (Vec<(Type, Passing)>, Vec<Type>) {
        let mut params = FIXED_PARAMS.map(|ty| (ty, Passing::default())).to_vec();
        let [more_params, more_results] = [(); 2].map(|()| self.pick(&[0, 1, 1, 2, 3, 3, 8, 30]));
        let scalars = if self.taste.for_llvm {
            0
        } else {
            self.pick(&[0, 0, 20, 80])
        };
        for _ in 0..more_params {
            let (ty, is_scalar) = (self.value_type(), self.chance(scalars));
            let is_signed = ty.is_int() && self.chance(30);
            params.push(match self.chance(6) && !self.taste.for_llvm {
                true => (
                    FLAT,
                    Passing {
                        by_value: Some(StackSlot {
                            size: SLICE,
                            align: PLACE_ALIGN,
                        }),
                        ..Passing::default()
                    },
                ),
                false => (
                    ty,
                    Passing {
                        is_scalar,
                        is_signed,
                        ..Passing::default()
                    },
                ),
            });
        }
        (
            params,
            std::iter::once(Type::I32)
                .chain((0..more_results).map(|_| self.value_type()))
                .collect(),
        )
    }

    fn helper(mut self, own: &Callee, twin: usize, shape: Shape, globals: Globals) {
        let params: Vec<_> = own.params.iter().map(|&(ty, _)| self.param(ty)).collect();
        let (slice, depth, seed) = (params[0], params[1], params[2]);
        self.places.push(Place {
            base: slice,
            size: SLICE,
            kind: Kind::Slice,
        });
        for (&value, (_, terms)) in params.iter().zip(&own.params).skip(2) {
            if let Some(bytes) = terms.by_value {
                let slot = self.b.function.slots.push(bytes);
                let operands = [self.b.function.stack_addr(slot), value, self.word(SLICE)];
                self.b.op_with_imm(
                    Op::MemCopy,
                    Type::VOID,
                    &operands,
                    Access::aligned(PLACE_ALIGN).0,
                );
                self.places.push(Place {
                    base: operands[0],
                    size: SLICE,
                    kind: Kind::Slice,
                });
            } else {
                self.leaves.push((
                    value,
                    if terms.is_scalar {
                        Spread::Group
                    } else {
                        Spread::Any
                    },
                ));
            }
        }
        let table = self.b.function.global_addr(globals.table, Space::Constant);
        self.read_only(table, SLICE);
        let group = self.b.op_with_imm(Op::WorkGroupId, Type::I32, &[], 0);
        self.leaves.push((group, Spread::Group));
        if self.chance(40) {
            let (local_id, _) = self.ids(shape);
            if self.chance(self.taste.memory + 10) {
                let array = self.pick(&[globals.slices, globals.dynamic_slices]);
                let array = self.b.function.global_addr(array, Space::Local);
                let base = self.element(array, local_id, SLICE);
                self.add_slice(base, Kind::Slice, seed);
            }
        }
        let kind = self.pick(&[Kind::Slice, Kind::Promotable]);
        self.maybe_add_slot(kind, seed);
        self.weight = if own.recurses { 13 } else { 6 };
        let (variables, budget) = (self.pick(&[3, 3, 3, 8, 20, 50]), 1 + self.below(9));
        self.fill(variables, budget);
        if own.recurses {
            self.recurse(own, own.ids[(twin + 1) % own.ids.len()], depth);
        }
        for named in self.variables.clone() {
            let value = self.get(named.variable);
            self.observe(value);
        }
        let mut values = vec![self.get(self.digest)];
        values.extend(own.results[1..].iter().map(|&ty| self.operand(ty, 1)));
        self.b.function.results = own.results.clone();
        self.b.ret(&values);
        self.ssa.finish(self.b.function);
    }

    fn recurse(&mut self, own: &Callee, next: FunctionId, depth: Value) {
        let ([again, end], zero) = ([(); 2].map(|()| self.b.function.add_block()), self.word(0));
        let goes_on = self.b.icmp(IntCond::Ne, depth, zero);
        self.b.branch(goes_on, (again, &[]), (end, &[]));
        self.enter(again);
        let less = self.b.binary_const(Op::Sub, depth, 1);
        self.call_with(own, next, Vec::new(), less);
        self.b.jump(end, &[]);
        self.enter(end);
    }

    pub fn call(&mut self) {
        let callee = &self.callees[self.below(self.callees.len() as u32) as usize];
        // A recursive helper runs several times for each call.
        if callee.is_convergent && self.in_tangle || callee.recurses && self.weight > 6 {
            return;
        }
        let spread = self.any_spread();
        let depth = self.with_spread(spread, |this| this.operand(Type::I32, 1));
        let depth = self.b.binary_const(Op::And, depth, MAX_DEPTH);
        match callee.indirect.as_ref().filter(|_| self.chance(80)) {
            Some((signature, addresses)) => {
                let cond = self.with_spread(spread, |this| this.tree(Type::I1, 1));
                let [first, second] =
                    [0, 1].map(|twin| self.b.function.global_addr(addresses[twin], Space::Global));
                let pointer = self.b.select(cond, first, second);
                self.call_with(callee, *signature, vec![pointer], depth);
            }
            None => {
                let id = self.pick(&callee.ids);
                self.call_with(callee, id, Vec::new(), depth);
            }
        }
    }

    fn call_with(&mut self, callee: &Callee, id: FunctionId, mut args: Vec<Value>, depth: Value) {
        args.extend([self.slice(FLAT), depth]);
        for &(ty, terms) in &callee.params[2..] {
            let spread = if terms.is_scalar {
                Spread::Group
            } else {
                self.any_spread()
            };
            args.push(if ty == FLAT {
                self.slice(FLAT)
            } else {
                self.with_spread(spread, |this| this.operand(ty, 1))
            });
        }
        let call = self.b.op_with_imm(Op::Call, Type::VOID, &args, id.as_u32());
        let result = |(index, &ty)| self.b.op_with_imm(Op::CallResult, ty, &[call], index);
        let results: Vec<_> = (0..).zip(&callee.results).map(result).collect();
        results.into_iter().for_each(|result| self.observe(result));
    }

    /// Keeps two words at the ends of a dynamic allocation while other statements run, and mostly
    /// frees it.
    pub fn allocate(&mut self) {
        let mark = self
            .chance(75)
            .then(|| self.b.op(Op::StackSave, PRIVATE, &[]));
        let spread = self.any_spread();
        let size = self.with_spread(spread, |this| this.operand(Type::I32, 1));
        let last = self.b.binary_const(Op::And, size, 0x1c);
        let size = self.b.binary_const(Op::Add, last, 8);
        let start = self.b.op(Op::Alloca, PRIVATE, &[size]);
        let second = self.at(start, 4);
        let ends = [start, self.b.binary(Op::PtrAdd, second, last)];
        for end in ends {
            let value = self.operand(Type::I32, 1);
            self.b.store(end, value, Access::aligned(4));
        }
        if !self.callees.is_empty() {
            self.call();
        }
        self.statements(2);
        for end in ends {
            let value = self.b.load(Type::I32, end, Access::aligned(4));
            self.observe(value);
        }
        mark.into_iter()
            .for_each(|mark| _ = self.b.op(Op::StackRestore, Type::VOID, &[mark]));
    }
}
