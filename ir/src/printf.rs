//! `printf` in the buffered form that ROCm's runtime reads.
//!
//! The runtime passes a buffer as a hidden argument: a dword with the bytes used, a dword with the
//! buffer's size, and then the records. A record is the number of a format and the arguments, each
//! a whole number of dwords. The formats go in the metadata, as `number:arguments:size:...:text`,
//! and the host does the formatting.

use crate::{Access, Builder, Flags, IntCond, Op, Order, Scope, Space, Type, Value};

/// Where the buffer's address lies among the hidden arguments.
const BUFFER_ARGUMENT: u64 = 72;
const HEADER_BYTES: u64 = 8;
const GLOBAL: Type = Type::ptr(Space::Global);
/// How the runtime expects an empty string.
const EMPTY_STRING: u64 = 0xffff_ff00;

#[derive(Clone, Copy, Debug)]
pub enum PrintfArgument<'a> {
    /// A number, a vector of up to 16, or a pointer that is not to a buffer.
    Value(Value),
    /// A constant string for `%s`, without its terminator.
    String(&'a [u8]),
}

/// The letters that end the conversions of a format, in order.
pub fn printf_conversions(format: &[u8]) -> impl Iterator<Item = u8> + '_ {
    let mut bytes = format.iter().copied();
    std::iter::from_fn(move || {
        loop {
            bytes.find(|&byte| byte == b'%')?;
            match bytes.find(|byte| b"%cdieEfFgGaAosuxXp".contains(byte))? {
                b'%' => {}
                letter => return Some(letter),
            }
        }
    })
}

/// The text of a format as the metadata holds it.
fn escaped(format: &[u8]) -> String {
    let mut text = String::new();
    for letter in String::from_utf8_lossy(format).chars() {
        match "\x07\x08\x0c\n\r\x0b:".find(letter) {
            Some(index) => text.push_str(["\\a", "\\b", "\\f", "\\n", "\\r", "\\v", "\\72"][index]),
            None => text.push(letter),
        }
    }
    text
}

impl Builder<'_> {
    /// Sets aside room for a record of `bytes` bytes, an `i32`. Gives its address, or null if it
    /// does not fit.
    pub fn printf_record(&mut self, bytes: Value) -> Value {
        let hidden = self.op(Op::HiddenArgPtr, Type::ptr(Space::Constant), &[]);
        let argument = self.offset_by(hidden, BUFFER_ARGUMENT);
        let buffer = self.load(GLOBAL, argument, Access::aligned(8).with(Access::INVARIANT));
        let size = self.offset_by(buffer, 4);
        let size = self.load(Type::I32, size, Access::aligned(4));
        let atomic = Access::aligned(4).with_order(Order::Relaxed, Scope::Agent);
        let used = self.load(Type::I32, buffer, atomic);
        let [size, wanted] = [size, bytes].map(|number| self.cast(Op::ZExt, Type::I64, number));

        // The count must never pass the size, not even for a moment, so a plain addition will not
        // do.
        let [check, claim, done] = [(); 3].map(|()| self.function.add_block());
        self.jump(check, &[used]);
        self.block = check;
        let used = self.function.add_param(check, Type::I32);
        let start = self.cast(Op::ZExt, Type::I64, used);
        let start = self.binary_const(Op::Add, start, HEADER_BYTES);
        let end = self.binary(Op::Add, start, wanted);
        let (fits, null) = (self.icmp(IntCond::Ule, end, size), self.constant(GLOBAL, 0));
        self.branch(fits, (claim, &[]), (done, &[null]));

        self.block = claim;
        let claimed = self.binary(Op::Add, used, bytes);
        let found = self.op_with_imm(
            Op::CompareSwap,
            Type::I32,
            &[buffer, used, claimed],
            atomic.0,
        );
        let (is_ours, record) = (
            self.icmp(IntCond::Eq, found, used),
            self.binary(Op::PtrAdd, buffer, start),
        );
        self.branch(is_ours, (done, &[record]), (check, &[found]));
        self.block = done;
        self.function.add_param(done, GLOBAL)
    }

    /// Adds the format to `formats` and writes a record. Gives an `i32`: 0, or -1 if the buffer is
    /// full.
    pub fn printf(
        &mut self,
        formats: &mut Vec<String>,
        format: &[u8],
        arguments: &[PrintfArgument],
    ) -> Value {
        let number = formats.len() + 1;
        let mut description = format!("{number}:{}:", arguments.len());
        let mut fields = vec![(0, self.constant(Type::I32, number as u64))];
        let (mut end, mut conversions) = (4, printf_conversions(format));
        for argument in arguments {
            let size = self.add_fields(*argument, conversions.next(), end, &mut fields);
            description += &format!("{size}:");
            end += size;
        }
        formats.push(description + &escaped(format));

        let bytes = self.constant(Type::I32, end);
        let (record, null) = (self.printf_record(bytes), self.constant(GLOBAL, 0));
        let [write, done] = [(); 2].map(|()| self.function.add_block());
        let [written, dropped] =
            [0, u32::MAX.into()].map(|status| self.constant(Type::I32, status));
        let has_room = self.icmp(IntCond::Ne, record, null);
        self.branch(has_room, (write, &[]), (done, &[dropped]));
        self.block = write;
        for (offset, value) in fields {
            let address = self.offset_by(record, offset);
            self.store(address, value, Access::aligned(4).at_offset(offset as u32));
        }
        self.jump(done, &[written]);
        self.block = done;
        self.function.add_param(done, Type::I32)
    }

    /// Adds the scalars that hold an argument at `start`, and gives its size.
    fn add_fields(
        &mut self,
        argument: PrintfArgument,
        letter: Option<u8>,
        start: u64,
        fields: &mut Vec<(u64, Value)>,
    ) -> u64 {
        let value = match argument {
            PrintfArgument::Value(value) => self.narrowed(value, letter),
            PrintfArgument::String(text) => {
                let dwords = text.len() / 4 + 1;
                for index in 0..dwords {
                    let bits = text[4 * index..]
                        .iter()
                        .take(4)
                        .rfold(0, |bits, &byte| bits << 8 | u64::from(byte));
                    let dword =
                        self.constant(Type::I32, if text.is_empty() { EMPTY_STRING } else { bits });
                    fields.push((start + 4 * index as u64, dword));
                }
                return 4 * dwords as u64;
            }
        };
        let ty = self.function.ty(value);
        let slots = ty.lanes().next_power_of_two();
        let is_widened = !(slots * ty.lane_type().bytes()).is_multiple_of(4);
        let lane_bytes = if is_widened {
            4
        } else {
            u64::from(ty.lane_type().bytes())
        };
        for lane in 0..ty.lanes() {
            let lane_value = if ty.is_vector() {
                self.extract(value, lane)
            } else {
                value
            };
            let lane_value = match letter {
                _ if !is_widened => lane_value,
                _ if ty.is_float() => self.cast(Op::FConvert, Type::F32, lane_value),
                Some(b'd' | b'i') if ty != Type::I1 => self.cast(Op::SExt, Type::I32, lane_value),
                _ => self.cast(Op::ZExt, Type::I32, lane_value),
            };
            fields.push((start + u64::from(lane) * lane_bytes, lane_value));
        }
        u64::from(slots) * lane_bytes
    }

    /// An `f64` for `%f` as the `f32` that C promoted it from, if it has exactly that value.
    fn narrowed(&mut self, value: Value, letter: Option<u8>) -> Value {
        let inst = self.function[value];
        match inst.constant_bits().map(f64::from_bits) {
            _ if inst.ty != Type::F64 || letter != Some(b'f') => value,
            Some(number) if f64::from(number as f32) == number => {
                self.constant(Type::F32, (number as f32).to_bits().into())
            }
            None if inst.op == Op::FConvert && self.function.ty(inst.args[0]) == Type::F32 => {
                inst.args[0]
            }
            _ => value,
        }
    }

    fn offset_by(&mut self, pointer: Value, bytes: u64) -> Value {
        let bytes = self.constant(Type::I64, bytes);
        self.binary_with(Op::PtrAdd, Flags::NSW, pointer, bytes)
    }
}
