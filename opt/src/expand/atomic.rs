//! Atomic operations that the target lacks for their space, width or memory, as compare-and-swap
//! loops.
//!
//! What remains is on 32 or 64 bits, outside private memory. A swap or a compare-and-swap is on
//! integers.

use rgcn_ir::{Access, AtomicOp, AtomicUse, Inst, IntCond, Op, Order, Space, Type, Value};

use super::memory::without_order;
use crate::fold::Folder;

/// A byte or a half within the aligned word that holds it.
#[derive(Clone, Copy)]
struct Field {
    word_address: Value,
    shift: Value,
    ty: Type,
}

impl Folder<'_> {
    pub(super) fn expand_atomic(&mut self, inst: Inst) -> Option<Value> {
        let (ty, [address, operand, _], access) = (inst.ty, inst.args, inst.access());
        let (op, space) = (access.atomic_op(), self.space_of(address));
        if space == Space::Private {
            return Some(self.update_privately(ty, address, access, |folder, old| {
                folder.apply(op, old, operand)
            }));
        }
        if let Some(rejected) = self.reject_atomic(ty, ty, access) {
            return Some(rejected);
        }
        let atomic = |ty, address, operand, access: Access| {
            Inst::new(Op::Atomic, ty, &[address, operand]).with_imm(access.0)
        };
        if self.must_test_for_private(ty, address, access) {
            return Some(self.by_privacy(address, access, |folder, address, access| {
                folder.emit(atomic(ty, address, operand, access))
            }));
        }
        let int = Type::int(ty.bits())?;
        if op == AtomicOp::Swap && ty != int {
            let operand = self.reinterpret(int, operand);
            let old = self.emit(atomic(int, address, operand, access));
            return Some(self.reinterpret(ty, old));
        }
        if op == AtomicOp::FSub {
            let negated = self.unary(Op::FNeg, operand);
            return Some(self.emit(atomic(
                ty,
                address,
                negated,
                access.with_atomic_op(AtomicOp::FAdd),
            )));
        }
        let f32_denormals = self.setting.modes.f32;
        if (AtomicUse {
            access,
            space,
            ty,
            is_result_used: true,
            f32_denormals,
        })
        .is_native(self.setting.target)
        {
            return None;
        }
        let field = (ty.bits() < 32).then(|| self.field(ty, address, access));
        let (word, address) = field.map_or((int, address), |field| (Type::I32, field.word_address));
        let access = access.with_align(word.bytes());
        let guess = self.first_guess(word, address, access);
        let [found] = self.repeat([guess], |folder, [expected]| {
            let old = match field {
                Some(field) => folder.read_field(field, expected),
                None => folder.reinterpret(ty, expected),
            };
            let new = folder.apply(op, old, operand);
            let new = match field {
                Some(field) => folder.write_field(field, expected, new),
                None => folder.reinterpret(word, new),
            };
            let found = folder.place_compare_swap([address, expected, new], access);
            (folder.icmp(IntCond::Ne, found, expected), [found])
        });
        Some(match field {
            Some(field) => self.read_field(field, found),
            None => self.reinterpret(ty, found),
        })
    }

    pub(super) fn compare_swap(
        &mut self,
        address: Value,
        expected: Value,
        new: Value,
        access: Access,
    ) -> Value {
        let (ty, address) = (self.ty(new), self.written_address(address));
        let is_private = self.space_of(address) == Space::Private;
        let checked = if is_private {
            access.with_align(ty.bytes())
        } else {
            access
        };
        if let Some(rejected) = self.reject_atomic(ty, ty, checked) {
            return rejected;
        }
        if self.must_test_for_private(ty, address, access) {
            return self.by_privacy(address, access, |folder, address, access| {
                folder.compare_swap(address, expected, new, access)
            });
        }
        let int = Type::int(ty.bits()).unwrap_or(ty);
        let [expected, new] = [expected, new].map(|value| self.reinterpret(int, value));
        let old = if is_private {
            self.update_privately(int, address, access, |folder, old| {
                let matches = folder.icmp(IntCond::Eq, old, expected);
                folder.select(matches, new, old)
            })
        } else if ty.bits() < 32 {
            self.compare_swap_field(address, expected, new, access)
        } else {
            self.place_compare_swap([address, expected, new], access)
        };
        self.reinterpret(ty, old)
    }

    /// Tries again for as long as only the rest of the word differs from what was expected.
    fn compare_swap_field(
        &mut self,
        address: Value,
        expected: Value,
        new: Value,
        access: Access,
    ) -> Value {
        let field = self.field(self.ty(new), address, access);
        let access = access.with_align(4);
        let guess = self.first_guess(Type::I32, field.word_address, access);
        let [found] = self.repeat([guess], |folder, [guess]| {
            let [expected_word, new_word] =
                [expected, new].map(|value| folder.write_field(field, guess, value));
            let found =
                folder.place_compare_swap([field.word_address, expected_word, new_word], access);
            let old = folder.read_field(field, found);
            let (failed, matches) = (
                folder.icmp(IntCond::Ne, found, expected_word),
                folder.icmp(IntCond::Eq, old, expected),
            );
            (folder.binary(Op::And, failed, matches), [found])
        });
        self.read_field(field, found)
    }

    fn place_compare_swap(&mut self, operands: [Value; 3], access: Access) -> Value {
        let inst = self
            .function
            .list_inst(Op::CompareSwap, self.ty(operands[2]), &operands);
        self.place(inst.with_imm(access.with_atomic_op(AtomicOp::Swap).0))
    }

    /// Other lanes write the word meanwhile, so this load is atomic too.
    fn first_guess(&mut self, ty: Type, address: Value, access: Access) -> Value {
        self.load(
            ty,
            address,
            Access::aligned(ty.bytes()).with_order(Order::Relaxed, access.scope()),
        )
    }

    /// No other lane can see private memory.
    fn update_privately(
        &mut self,
        ty: Type,
        address: Value,
        access: Access,
        update: impl FnOnce(&mut Self, Value) -> Value,
    ) -> Value {
        let old = self.load(ty, address, without_order(access));
        let new = update(self, old);
        self.store(address, new, without_order(access));
        old
    }

    /// A flat atomic of 64 bits does nothing in scratch.
    fn must_test_for_private(&self, ty: Type, address: Value, access: Access) -> bool {
        ty.bits() == 64 && self.space_of(address) == Space::Flat && !access.has(Access::NOT_PRIVATE)
    }

    fn by_privacy(
        &mut self,
        address: Value,
        access: Access,
        mut operation: impl FnMut(&mut Self, Value, Access) -> Value,
    ) -> Value {
        let is_private = self.op(Op::IsPrivate, Type::I1, &[address]);
        let [result] = self.either(is_private, |folder, is_private| {
            let address = if is_private {
                folder.cast_to_space(Space::Private, address)
            } else {
                address
            };
            [operation(
                folder,
                address,
                if is_private {
                    access
                } else {
                    access.with(Access::NOT_PRIVATE)
                },
            )]
        });
        result
    }

    fn field(&mut self, ty: Type, address: Value, access: Access) -> Field {
        if access.align() >= 4 {
            return Field {
                word_address: address,
                shift: self.int32(0),
                ty,
            };
        }
        let offset_type = self.ty(address).as_int();
        let number = match self.space_of(address) {
            Space::Buffer => self.buffer_parts(address)[1],
            _ => self.reinterpret(offset_type, address),
        };
        let byte = self.binary_const(Op::And, number, 3);
        let back = self.subtract_from(0, byte);
        let byte = self.cast(Op::Trunc, Type::I32, byte);
        Field {
            word_address: self.binary(Op::PtrAdd, address, back),
            shift: self.binary_const(Op::Shl, byte, 3),
            ty,
        }
    }

    fn read_field(&mut self, field: Field, word: Value) -> Value {
        let shifted = self.binary(Op::LShr, word, field.shift);
        let bits = self.cast(Op::Trunc, super::raw_type(field.ty.bytes()), shifted);
        self.reinterpret(field.ty, bits)
    }

    fn write_field(&mut self, field: Field, word: Value, value: Value) -> Value {
        let int = super::raw_type(field.ty.bytes());
        let bits = self.reinterpret(int, value);
        let bits = self.cast(Op::ZExt, Type::I32, bits);
        let ones = self.constant(Type::I32, int.lane_mask());
        let [bits, mask] = [bits, ones].map(|value| self.binary(Op::Shl, value, field.shift));
        let others = self.not(mask);
        let kept = self.binary(Op::And, word, others);
        self.binary(Op::Or, kept, bits)
    }

    /// What the operation stores.
    fn apply(&mut self, op: AtomicOp, old: Value, operand: Value) -> Value {
        let plain = match op {
            AtomicOp::Swap => return operand,
            AtomicOp::Nand => {
                let both = self.binary(Op::And, old, operand);
                return self.not(both);
            }
            AtomicOp::Inc => {
                let (wraps, next) = (
                    self.icmp(IntCond::Uge, old, operand),
                    self.binary_const(Op::Add, old, 1),
                );
                let zero = self.constant(self.ty(old), 0);
                return self.select(wraps, zero, next);
            }
            // Zero less one is the greatest number, so the minimum covers both ways to wrap.
            AtomicOp::Dec => {
                let previous = self.binary_const(Op::Sub, old, 1);
                return self.binary(Op::UMin, previous, operand);
            }
            AtomicOp::USubCond => {
                let (suffices, less) = (
                    self.icmp(IntCond::Uge, old, operand),
                    self.binary(Op::Sub, old, operand),
                );
                return self.select(suffices, less, old);
            }
            AtomicOp::Add => Op::Add,
            AtomicOp::Sub => Op::Sub,
            AtomicOp::And => Op::And,
            AtomicOp::Or => Op::Or,
            AtomicOp::Xor => Op::Xor,
            AtomicOp::SMin => Op::SMin,
            AtomicOp::SMax => Op::SMax,
            AtomicOp::UMin => Op::UMin,
            AtomicOp::UMax => Op::UMax,
            AtomicOp::USubSat => Op::USubSat,
            AtomicOp::FAdd => Op::FAdd,
            AtomicOp::FSub => Op::FSub,
            AtomicOp::FMin => Op::FMin,
            AtomicOp::FMax => Op::FMax,
            AtomicOp::FMinimum => Op::FMinimum,
            AtomicOp::FMaximum => Op::FMaximum,
        };
        let ty = self.ty(old);
        if ty.lanes() <= 2 {
            return self.binary(plain, old, operand);
        }
        let lanes: crate::fold::Parts = (0..ty.lanes())
            .map(|lane| {
                let [old, operand] =
                    [old, operand].map(|vector| self.extract(ty.lane_type(), vector, lane));
                self.binary(plain, old, operand)
            })
            .collect();
        self.build(ty, &lanes)
    }
}
