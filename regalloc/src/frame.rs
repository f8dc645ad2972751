//! Sets the stack up, and saves and restores the registers that a function must keep for its
//! caller.
//!
//! Requires the finished code, from which it reads what is overwritten. A frame holds the arguments
//! that came on the stack, the variables, the spill slots and the saved registers, in that order.
//! It starts at the caller's stack pointer, which the frame pointer keeps. VCC holds nothing at
//! either end of a function, so it serves for EXEC.

use rgcn_gpus::{Feature, Target};
use rgcn_isa::convention::{
    self, FIRST_SPARE_VGPR, FRAME_POINTER, RETURN_ADDRESS, STACK_ALIGN, STACK_POINTER,
};
use rgcn_isa::mir::{Bank, Function};
use rgcn_isa::program::{Item, Kernel};
use rgcn_isa::{Inst, Modifiers, Opcode, Operand, Reg, RegFile};

use crate::assign::Mask;
use crate::location::PhysReg;

const SPARE: Reg = Reg::vgpr(FIRST_SPARE_VGPR, 1);

/// SGPRs that are saved in the lanes of one VGPR.
struct Carrier {
    vgpr: Reg,
    sgprs: Vec<Reg>,
    /// Where the VGPR goes in turn, if the body has none to spare.
    offset: Option<u32>,
}

/// What is saved, with its offset from the first.
#[derive(Default)]
struct Saves {
    all_lanes: Vec<(Reg, u32)>,
    active_lanes: Vec<(Reg, u32)>,
    carriers: Vec<Carrier>,
    bytes: u32,
}

impl Saves {
    fn of(function: &Function, kernel: &Kernel, whole_wave: &[u8], target: Target) -> Saves {
        let frame = function.info.frame;
        let (mut written, mut named) = ([Mask::EMPTY; 3], [Mask::EMPTY; 3]);
        let note = |set: &mut [Mask; 3], reg: Reg| {
            let places = (0..reg.count).filter_map(|offset| PhysReg::of(reg.part(offset, 1)));
            places.for_each(|place| set[place.bank as usize].insert(place.index));
        };
        for item in &kernel.items {
            match *item {
                Item::Inst(inst) => {
                    inst.def_regs().for_each(|reg| note(&mut written, reg));
                    inst.src_regs().for_each(|reg| note(&mut named, reg));
                }
                Item::GlobalAddress { sgpr, .. } => note(&mut written, Reg::sgpr(sgpr, 2)),
                Item::Wait(_) | Item::Marker(_) => {}
            }
        }
        let clobbers = function
            .assemblies
            .iter()
            .flat_map(|assembly| assembly.clobbers.iter().copied());
        clobbers
            .chain(frame.moves_stack_pointer().then_some(FRAME_POINTER))
            .for_each(|reg| note(&mut written, reg));
        let named = named[Bank::Vgpr as usize] | written[Bank::Vgpr as usize];
        let in_bank = |bank: Bank| {
            written[bank as usize]
                .into_iter()
                .map(move |index| PhysReg::new(bank, index).reg(1))
        };
        let is_preserved = |reg: &Reg| convention::is_preserved(reg.file, reg.index, target);
        let (sgprs, vectors): (Vec<_>, Vec<_>) = Bank::ALL
            .into_iter()
            .flat_map(in_bank)
            .filter(|reg| {
                *reg != STACK_POINTER && (is_preserved(reg) || reg.overlaps(RETURN_ADDRESS))
            })
            .partition(|reg| reg.file == RegFile::Sgpr);

        let budget = target.register_budget(
            function.limits.min_waves.unwrap_or(1),
            function.info.work_group_size_limit(),
        );
        let mut unused = (0..budget
            .vgprs
            .min(function.limits.max_vgprs.unwrap_or(u32::MAX)))
            .map(|index| Reg::vgpr(index as u8, 1))
            .filter(|reg| !named.contains(reg.index))
            .filter(|reg| !frame.has_calls || is_preserved(reg));
        let mut saves = Saves::default();
        let mut all_lanes = Mask::EMPTY;
        whole_wave.iter().for_each(|&index| all_lanes.insert(index));
        for sgprs in sgprs.chunks(target.wave_size() as usize) {
            let own = unused.next();
            let (vgpr, offset) = (
                own.unwrap_or(SPARE),
                own.is_none().then(|| saves.take_slot()),
            );
            all_lanes.insert(vgpr.index);
            saves.carriers.push(Carrier {
                vgpr,
                sgprs: sgprs.to_vec(),
                offset,
            });
        }
        saves.all_lanes = all_lanes
            .into_iter()
            .map(|index| (Reg::vgpr(index, 1), saves.take_slot()))
            .collect();
        let others = vectors
            .into_iter()
            .filter(|reg| reg.file != RegFile::Vgpr || !all_lanes.contains(reg.index));
        saves.active_lanes = others.map(|reg| (reg, saves.take_slot())).collect();
        saves
    }

    fn take_slot(&mut self) -> u32 {
        self.bytes += 4;
        self.bytes - 4
    }
}

/// Writes a prologue or an epilogue.
struct Code {
    target: Target,
    /// Where the saved registers start, from the stack pointer.
    start: u32,
    insts: Vec<Inst>,
}

impl Code {
    fn move_stack_pointer(&mut self, bytes: i64) {
        let distance = (bytes * i64::from(convention::stack_scale(self.target))) as u32;
        let add = Inst::binary(
            Opcode::SAddI32,
            STACK_POINTER,
            STACK_POINTER,
            Operand::imm(distance),
        );
        self.insts.extend((distance != 0).then_some(add));
    }

    fn access(&mut self, is_load: bool, (data, offset): (Reg, u32)) {
        let (off, descriptor, base) = (Operand::None, Reg::sgpr(0, 4).into(), STACK_POINTER.into());
        let inst = match (is_load, self.target.has(Feature::ArchitectedScratch)) {
            (true, true) => Inst::new(Opcode::ScratchLoadB32, &[data], &[off, base]),
            (false, true) => Inst::new(Opcode::ScratchStoreB32, &[], &[off, base, data.into()]),
            (true, false) => Inst::new(Opcode::BufferLoadB32, &[data], &[off, descriptor, base]),
            (false, false) => Inst::new(
                Opcode::BufferStoreB32,
                &[],
                &[off, descriptor, base, data.into()],
            ),
        };
        self.insts
            .push(inst.with_mods(Modifiers::NONE.with_offset((self.start + offset) as i32)));
    }

    fn in_all_lanes(&mut self, saves: &Saves, body: impl FnOnce(&mut Code)) {
        if saves.all_lanes.is_empty() {
            return;
        }
        let dwords = self.target.lane_mask_dwords() as u8;
        let (enable, restore, all) = match dwords {
            1 => (
                Opcode::SOrSaveexecB32,
                Opcode::SMovB32,
                Operand::imm(u32::MAX),
            ),
            _ => (
                Opcode::SOrSaveexecB64,
                Opcode::SMovB64,
                Operand::imm64(u64::MAX),
            ),
        };
        self.insts.push(Inst::unary(enable, Reg::vcc(dwords), all));
        body(self);
        self.insts
            .push(Inst::unary(restore, Reg::exec(dwords), Reg::vcc(dwords)));
    }

    fn save(&mut self, saves: &Saves) {
        self.in_all_lanes(saves, |code| {
            saves
                .all_lanes
                .iter()
                .for_each(|&slot| code.access(false, slot));
            for &Carrier {
                vgpr,
                ref sgprs,
                offset,
            } in &saves.carriers
            {
                for (lane, &sgpr) in (0..).zip(sgprs) {
                    let sources = [sgpr.into(), Operand::imm(lane), vgpr.into()];
                    code.insts
                        .push(Inst::new(Opcode::VWritelaneB32, &[vgpr], &sources));
                }
                offset
                    .into_iter()
                    .for_each(|offset| code.access(false, (vgpr, offset)));
            }
        });
        saves
            .active_lanes
            .iter()
            .for_each(|&slot| self.access(false, slot));
    }

    fn restore(&mut self, saves: &Saves) {
        saves
            .active_lanes
            .iter()
            .for_each(|&slot| self.access(true, slot));
        self.in_all_lanes(saves, |code| {
            for &Carrier {
                vgpr,
                ref sgprs,
                offset,
            } in &saves.carriers
            {
                offset
                    .into_iter()
                    .for_each(|offset| code.access(true, (vgpr, offset)));
                for (lane, &sgpr) in (0..).zip(sgprs) {
                    code.insts.push(Inst::binary(
                        Opcode::VReadlaneB32,
                        sgpr,
                        vgpr,
                        Operand::imm(lane),
                    ));
                }
            }
            saves
                .all_lanes
                .iter()
                .for_each(|&slot| code.access(true, slot));
        });
    }
}

/// `whole_wave` lists the VGPRs that the code writes with no regard for EXEC.
pub(crate) fn add(function: &Function, whole_wave: &[u8], target: Target, kernel: &mut Kernel) {
    let frame = function.info.frame;
    let saves = if frame.is_function {
        Saves::of(function, kernel, whole_wave, target)
    } else {
        Saves::default()
    };
    // A frame that is too large stays so, and the emitter reports it.
    let locals = kernel
        .info
        .scratch_bytes
        .min(u32::MAX / 2)
        .next_multiple_of(4);
    let size = (locals + saves.bytes).next_multiple_of(if frame.moves_stack_pointer() {
        STACK_ALIGN
    } else {
        4
    });
    kernel.info.scratch_bytes = size;
    if !frame.is_function {
        let top = Operand::imm(size.wrapping_mul(convention::stack_scale(target)));
        return insert(
            kernel,
            &[Inst::unary(Opcode::SMovB32, STACK_POINTER, top)],
            &[],
        );
    }

    // Where an instruction's offset cannot reach the saved registers, the stack pointer goes to
    // them for a moment.
    let reach = if target.has(Feature::ArchitectedScratch) {
        target.scratch_offsets()
    } else {
        target.buffer_offsets()
    };
    let detour = if saves.bytes > 0 && !reach.contains((locals + saves.bytes).into()) {
        locals
    } else {
        0
    };
    let [mut prologue, mut epilogue] = [(); 2].map(|()| Code {
        target,
        start: locals - detour,
        insts: Vec::new(),
    });
    prologue.move_stack_pointer(detour.into());
    prologue.save(&saves);
    prologue.move_stack_pointer(-i64::from(detour));
    if frame.moves_stack_pointer() {
        prologue
            .insts
            .push(Inst::unary(Opcode::SMovB32, FRAME_POINTER, STACK_POINTER));
        prologue.move_stack_pointer(size.into());
        epilogue
            .insts
            .push(Inst::unary(Opcode::SMovB32, STACK_POINTER, FRAME_POINTER));
    }
    epilogue.move_stack_pointer(detour.into());
    epilogue.restore(&saves);
    epilogue.move_stack_pointer(-i64::from(detour));
    insert(kernel, &prologue.insts, &epilogue.insts);
}

/// Puts the prologue at the start of the entry block, which no edge leads to, and the epilogue
/// ahead of each return.
fn insert(kernel: &mut Kernel, prologue: &[Inst], epilogue: &[Inst]) {
    let is_return =
        |item: &Item| matches!(item, Item::Inst(inst) if inst.opcode == Opcode::SSetpcB64);
    let returns: Vec<usize> = (0..kernel.items.len())
        .filter(|&at| is_return(&kernel.items[at]))
        .collect();
    let mut items =
        Vec::with_capacity(kernel.items.len() + prologue.len() + returns.len() * epilogue.len());
    items.extend(prologue.iter().copied().map(Item::Inst));
    let mut copied = 0;
    for &at in &returns {
        items.extend_from_slice(&kernel.items[copied..at]);
        items.extend(epilogue.iter().copied().map(Item::Inst));
        copied = at;
    }
    items.extend_from_slice(&kernel.items[copied..]);
    kernel.items = items;
    let moved = |item: u32| {
        item + (prologue.len() + epilogue.len() * returns.partition_point(|&at| at < item as usize))
            as u32
    };
    for (index, block) in kernel.blocks.iter_mut().enumerate() {
        block.items = if index == 0 {
            0
        } else {
            moved(block.items.start)
        }..moved(block.items.end);
    }
    kernel
        .positions
        .iter_mut()
        .for_each(|(item, _)| *item = moved(*item));
}
