//! Random machine IR: nested uniform and divergent control flow over values of every bank and many
//! widths.

use rgcn_gpus::{Feature, Target};
use rgcn_isa::mir::{
    AliasSet, Bank, Binding, BlockId, Function, Operand, Order, Terminator, Tie, VReg,
};
use rgcn_isa::program::{Condition, GlobalId, Pending};
use rgcn_isa::{Modifiers, Opcode, Opcode::*, Reg};

const MAX_DEPTH: u32 = 4;

/// The edges that lanes inside a divergent loop may leave it by.
#[derive(Clone)]
struct Exit {
    to: BlockId,
    params: Vec<VReg>,
}

pub struct Generator {
    f: Function,
    target: Target,
    state: u64,
    /// The values that may be read here.
    values: Vec<VReg>,
    /// How far back among the values a source may be, which sets the pressure.
    reach: usize,
    steps_left: u32,
    exits: Vec<Exit>,
    has_agprs: bool,
}

pub fn generate(seed: u64, target: Target, steps: u32) -> Function {
    let state = seed.wrapping_mul(0x9e37_79b9_7f4a_7c15) | 1;
    let (f, values, exits) = (Function::default(), Vec::new(), Vec::new());
    let mut g = Generator {
        f,
        target,
        state,
        values,
        reach: 0,
        steps_left: steps,
        exits,
        has_agprs: false,
    };
    g.reach = g.choose(&[4, 12, 40, 400]);
    g.has_agprs = target.has(Feature::Mfma) && g.chance(2);
    g.f.info.max_work_group_size = Some(g.choose(&[64, 256, 1024]));
    g.f.info.name = "random".into();
    g.f.info.inputs.scratch = true;
    g.f.info.scratch_bytes = g.choose(&[0, 0, 22, 4090, 70_000]);
    for (bank, reg) in [
        (Bank::Sgpr, Reg::sgpr(4, 2)),
        (Bank::Sgpr, Reg::sgpr(15, 1)),
        (Bank::Vgpr, Reg::vgpr(0, 1)),
    ] {
        let input = g.f.vreg(bank, reg.count);
        g.f.inputs.push((input, reg));
        g.values.push(input);
    }
    let entry = g.f.new_block();
    g.f.start_block(entry);
    while g.steps_left > 0 {
        g.sequence(0);
    }
    for _ in 0..g.reach / 4 {
        g.store();
    }
    g.f.terminate(Terminator::End);
    g.f
}

/// Values.
impl Generator {
    fn below(&mut self, bound: usize) -> usize {
        self.state ^= self.state << 13;
        self.state ^= self.state >> 7;
        self.state ^= self.state << 17;
        (self.state >> 20) as usize % bound
    }

    fn chance(&mut self, one_in: usize) -> bool {
        self.below(one_in) == 0
    }

    fn choose<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())]
    }

    fn mask_dwords(&self) -> u8 {
        self.target.lane_mask_dwords() as u8
    }

    fn mask_op(&self, narrow: Opcode, wide: Opcode) -> Opcode {
        if self.target.is_wave64() {
            wide
        } else {
            narrow
        }
    }

    fn fresh(&mut self, bank: Bank, dwords: u8) -> VReg {
        self.f.vreg(bank, dwords)
    }

    /// A part of an existing value, if a few tries find one.
    fn existing(&mut self, bank: Bank, dwords: u8) -> Option<VReg> {
        (0..6).find_map(|_| {
            let back = self.below(self.reach.min(self.values.len()));
            let value = self.values[self.values.len() - 1 - back];
            let spare = value
                .dwords()
                .checked_sub(dwords)
                .filter(|_| value.bank() == bank)?;
            Some(value.part(self.below(usize::from(spare) + 1) as u8, dwords))
        })
    }

    fn constant(&mut self) -> Operand {
        Operand::imm(self.choose(&[0, 1, u32::MAX, 0x3f80_0000, 0x1234_5678]))
    }

    /// What a copy to `bank` may take. It adds no instruction.
    fn copyable(&mut self, bank: Bank, dwords: u8) -> Operand {
        let from = if bank.is_vector() && self.chance(4) {
            self.choose(&Bank::ALL)
        } else {
            bank
        };
        match self.existing(from, dwords) {
            Some(value) if !self.chance(8) => value.into(),
            _ if self.chance(8) => Operand::Undef,
            _ => self.constant(),
        }
    }

    fn value(&mut self, bank: Bank, dwords: u8) -> VReg {
        if let Some(value) = self.existing(bank, dwords).filter(|_| !self.chance(8)) {
            return value;
        }
        let (mut parts, mut left) = (Vec::new(), dwords);
        while left > 0 {
            let width = self.choose(&[1, 1, 2, 4, 8]).min(left);
            parts.push(self.copyable(bank, width));
            left -= parts[parts.len() - 1].dwords();
        }
        let tuple = self.fresh(bank, dwords);
        self.f.tuple(tuple, &parts);
        self.values.push(tuple);
        tuple
    }

    fn v(&mut self, dwords: u8) -> Operand {
        self.value(Bank::Vgpr, dwords).into()
    }

    fn s(&mut self, dwords: u8) -> Operand {
        self.value(Bank::Sgpr, dwords).into()
    }

    fn compute(&mut self, opcode: Opcode, bank: Bank, dwords: u8, srcs: &[Operand]) -> VReg {
        let value = self.f.compute(opcode, bank, dwords, srcs);
        self.values.push(value);
        value
    }

    fn compare(&mut self) -> VReg {
        let srcs = [self.v(1), self.v(1)];
        self.compute(VCmpLtU32, Bank::Sgpr, self.mask_dwords(), &srcs)
    }

    fn set_scc(&mut self) {
        let srcs = [self.s(1), self.s(1)];
        self.f.push(SCmpLtU32, &[], &srcs);
    }
}

/// Instructions.
impl Generator {
    fn instruction(&mut self) {
        match self.below(20) {
            0..3 => {
                let srcs = [self.v(1), self.v(1), self.v(1)];
                self.compute(VFmaF32, Bank::Vgpr, 1, &srcs);
            }
            3 => {
                let srcs = [self.v(2), self.v(2), self.s(2)];
                self.compute(VFmaF64, Bank::Vgpr, 2, &srcs);
            }
            4 => self.wide_add(),
            5 => {
                let (srcs, more) = ([self.s(1), self.s(1)], self.s(1));
                let sum = self.fresh(Bank::Sgpr, 2);
                self.f.push(SAddU32, &[sum.dword(0).into()], &srcs);
                self.f
                    .push(SAddcU32, &[sum.dword(1).into()], &[more, srcs[0]]);
                self.values.push(sum);
            }
            6 | 7 => {
                let (opcode, dwords) = self.choose(&[
                    (SLoadB32, 1),
                    (SLoadB64, 2),
                    (SLoadB128, 4),
                    (SLoadB512, 16),
                ]);
                let base = self.s(2);
                self.compute(opcode, Bank::Sgpr, dwords, &[base]);
            }
            8..11 => self.load(),
            11..14 => self.store(),
            14 => {
                let srcs = [
                    self.v(1),
                    self.v(1),
                    self.v(1),
                    self.value(Bank::Sgpr, self.mask_dwords()).fixed(self.vcc()),
                ];
                self.compute(VDivFmasF32, Bank::Vgpr, 1, &srcs);
            }
            15 => {
                let srcs = [self.v(1), self.s(4), Operand::imm(0), self.v(2)];
                self.compute(BufferAtomicCmpswapB32, Bank::Vgpr, 1, &srcs);
                let mods = Modifiers::NONE.with_addressing(rgcn_isa::BufferAddressing::Offen);
                self.f
                    .last_inst()
                    .set_tie(Tie::Source(3))
                    .set_order(Order::Write(AliasSet::GLOBAL))
                    .set_mods(mods);
            }
            16 => {
                let srcs = [self.v(1), self.v(1), self.v(2)];
                let defs = [
                    self.fresh(Bank::Vgpr, 2),
                    self.fresh(Bank::Sgpr, self.mask_dwords()),
                ];
                self.f.push(VMadU64U32, &defs.map(Operand::from), &srcs);
                self.values.extend(defs);
            }
            17 => self.matrix(),
            _ => self.oddity(),
        }
    }

    fn vcc(&self) -> Reg {
        Reg::vcc(self.mask_dwords())
    }

    fn wide_add(&mut self) {
        let (a, b, sum) = (
            self.value(Bank::Vgpr, 2),
            self.value(Bank::Vgpr, 2),
            self.fresh(Bank::Vgpr, 2),
        );
        let carries = [
            self.fresh(Bank::Sgpr, self.mask_dwords()),
            self.fresh(Bank::Sgpr, self.mask_dwords()),
        ];
        let [first, middle, last] = [carries[0], carries[0], carries[1]].map(|carry| {
            if self.chance(3) {
                carry.fixed(self.vcc())
            } else {
                carry.into()
            }
        });
        self.f.push(
            VAddCoU32,
            &[sum.dword(0).into(), first],
            &[a.dword(0).into(), b.dword(0).into()],
        );
        self.f.push(
            VAddCoCiU32,
            &[sum.dword(1).into(), last],
            &[a.dword(1).into(), b.dword(1).into(), middle],
        );
        self.values.push(sum);
        if self.chance(3) {
            self.values.extend(carries);
        }
    }

    fn alias_set(&mut self) -> AliasSet {
        self.choose(&[
            AliasSet::ALL,
            AliasSet::GLOBAL,
            AliasSet::global_object(0),
            AliasSet::global_object(1),
        ])
    }

    fn load(&mut self) {
        let (opcode, dwords) = self.choose(&[
            (FlatLoadB32, 1),
            (FlatLoadB64, 2),
            (FlatLoadB96, 3),
            (FlatLoadB128, 4),
        ]);
        let address = self.v(2);
        self.compute(opcode, Bank::Vgpr, dwords, &[address]);
        let order = Order::Read(self.alias_set());
        let order = self.choose(&[Order::Free, order, order, order, Order::Ordered]);
        self.f.last_inst().set_order(order);
    }

    fn store(&mut self) {
        let (opcode, dwords) =
            self.choose(&[(FlatStoreB32, 1), (FlatStoreB64, 2), (FlatStoreB128, 4)]);
        let (srcs, order) = (
            [self.v(2), Operand::None, self.v(dwords)],
            Order::Write(self.alias_set()),
        );
        self.f.push(opcode, &[], &srcs).set_order(order);
    }

    fn matrix(&mut self) {
        let candidates = [
            VWmmaF32_16x16x16F16,
            VMfmaF32_32x32x8F16,
            VMfmaF32_16x16x4F32,
            VFmacF32,
            VMacF32,
        ];
        let Some(opcode) =
            Some(self.choose(&candidates)).filter(|opcode| opcode.is_available(self.target))
        else {
            return;
        };
        let is_mfma = self.target.has(Feature::Mfma) && opcode.matrix().is_some();
        if is_mfma && !self.has_agprs && !self.target.has(Feature::Gfx90aInsts) {
            return;
        }
        let bank = if is_mfma && self.has_agprs {
            Bank::Agpr
        } else {
            Bank::Vgpr
        };
        let (factor, result) = (
            opcode.src_dwords(0, self.target),
            opcode.def_dwords(0, self.target),
        );
        let srcs = [
            self.v(factor),
            self.v(factor),
            self.value(bank, result).into(),
        ];
        self.compute(opcode, bank, result, &srcs);
    }

    fn oddity(&mut self) {
        match self.below(7) {
            0 => self.f.wait(Pending::ALL),
            1 => {
                let address = self.f.global_address(GlobalId(0), 4);
                self.values.push(address);
            }
            2 => {
                let lanes = self.fresh(Bank::Sgpr, self.mask_dwords());
                self.f.copy(lanes, Reg::exec(self.mask_dwords()));
                self.values.push(lanes);
            }
            3 => {
                let srcs = [self.s(1), self.s(1)];
                self.set_scc();
                self.load();
                self.compute(SCselectB32, Bank::Sgpr, 1, &srcs);
            }
            4 => {
                let (bound, address) = (self.s(1), self.v(1));
                self.f.push(SMovB32, &[Reg::M0.into()], &[bound]);
                self.compute(DsLoadB64, Bank::Vgpr, 2, &[address]);
                self.f.last_inst().set_order(Order::Read(AliasSet::LOCAL));
            }
            5 => {
                let src = self.v(1);
                self.compute(VReadfirstlaneB32, Bank::Sgpr, 1, &[src]);
            }
            _ => {
                let srcs = [self.v(1), self.v(1), self.compare().into()];
                self.compute(VCndmaskB32, Bank::Vgpr, 1, &srcs);
            }
        }
    }
}

/// Control flow. Each construct starts and ends in the body of a block.
impl Generator {
    fn sequence(&mut self, depth: u32) {
        for _ in 0..self.below(10) {
            if self.steps_left == 0 {
                return;
            }
            self.steps_left -= 1;
            match self.below(24) {
                0 if depth < MAX_DEPTH => self.uniform_branch(depth + 1),
                1 if depth < MAX_DEPTH => self.divergent_branch(depth + 1),
                2 if depth < MAX_DEPTH => self.any_loop(depth + 1),
                3 => self.leave_loop(),
                _ => self.instruction(),
            }
        }
    }

    /// The parameters of a block: the scalar ones, then the vector ones.
    fn params(&mut self) -> [Vec<VReg>; 2] {
        let most = self.choose(&[1, 4, 4, 12]);
        [Bank::Sgpr, Bank::Vgpr].map(|bank| {
            let param = |g: &mut Generator| {
                let bank = if bank.is_vector() && g.has_agprs && g.chance(4) {
                    Bank::Agpr
                } else {
                    bank
                };
                let dwords = g.choose(&[1, 1, 1, 2, 2, 4, 8]);
                g.fresh(bank, dwords)
            };
            (0..self.below(most)).map(|_| param(self)).collect()
        })
    }

    fn bindings(&mut self, params: &[VReg]) -> Vec<Binding> {
        params
            .iter()
            .map(|&param| Binding::new(param, self.copyable(param.bank(), param.dwords())))
            .collect()
    }

    /// Ends the block with an edge in both graphs.
    fn go(&mut self, to: BlockId, [scalars, vectors]: &[Vec<VReg>; 2]) {
        let (scalars, vectors) = (self.bindings(scalars), self.bindings(vectors));
        self.f.leave(to, &vectors);
        self.f.jump(to, &scalars);
    }

    fn start_with_exec(&mut self, block: BlockId, narrow: Opcode, wide: Opcode, mask: VReg) {
        let exec = Reg::exec(self.mask_dwords()).into();
        self.f.start_block(block);
        self.f
            .push(self.mask_op(narrow, wide), &[exec], &[exec, mask.into()]);
        self.f.lanes_begin();
    }

    fn uniform_branch(&mut self, depth: u32) {
        let ([first, second, join], params) = ([(); 3].map(|()| self.f.new_block()), self.params());
        self.set_scc();
        self.f.lane_branch(first, second);
        self.f.branch(Condition::SccNonZero, second, first);
        let scope = self.values.len();
        for arm in [first, second] {
            self.f.start_block(arm);
            self.sequence(depth);
            self.go(join, &params);
            self.values.truncate(scope);
        }
        self.f.start_block(join);
        self.values.extend(params.concat());
    }

    fn divergent_branch(&mut self, depth: u32) {
        let ([then, skip, otherwise, join], [_, params]) =
            ([(); 4].map(|()| self.f.new_block()), self.params());
        let (condition, saved, has_else) = (
            self.compare(),
            self.fresh(Bank::Sgpr, self.mask_dwords()),
            self.chance(2),
        );
        let (after_then, parked) = if has_else {
            (otherwise, Vec::new())
        } else {
            (join, self.bindings(&params))
        };
        let (stay, park, invert) = (
            self.f.edge(then, &[]),
            self.f.edge(after_then, &parked),
            self.chance(2),
        );
        self.f.fork(condition, invert, saved, stay, park);
        self.f.terminate(Terminator::SkipIfNoLanes {
            skip_to: skip,
            body: then,
        });
        let skip_comes_first = self.chance(2);
        let add_skip = |g: &mut Generator| {
            g.f.start_block(skip);
            g.f.jump(after_then, &[]);
        };
        if skip_comes_first {
            add_skip(self);
        }

        let scope = self.values.len();
        self.f.start_block(then);
        self.sequence(depth);
        let bindings = self.bindings(&params);
        self.f.leave(join, &bindings);
        self.f.jump(after_then, &[]);
        // These are undefined where the wave has skipped the arm.
        let scalars: Vec<VReg> = self
            .values
            .drain(scope..)
            .filter(|value| value.bank() == Bank::Sgpr)
            .collect();
        if !skip_comes_first {
            add_skip(self);
        }
        if has_else {
            self.start_with_exec(otherwise, SXorB32, SXorB64, saved);
            self.sequence(depth);
            self.go(join, &[Vec::new(), params.clone()]);
            self.values.truncate(scope);
        }
        self.start_with_exec(join, SOrB32, SOrB64, saved);
        self.values.extend(scalars.iter().step_by(3).chain(&params));
    }

    fn any_loop(&mut self, depth: u32) {
        let ([header, back, out, exit], params) =
            ([(); 4].map(|()| self.f.new_block()), self.params());
        let (is_divergent, [_, exit_params]) = (self.chance(2), self.params());
        let entered = self.fresh(Bank::Sgpr, self.mask_dwords());
        self.f.copy(entered, Reg::exec(self.mask_dwords()));
        self.go(header, &params);
        self.f.start_block(header);
        self.values.extend(params.concat());
        let scope = self.values.len();
        if is_divergent {
            self.exits.push(Exit {
                to: exit,
                params: exit_params.clone(),
            });
        }
        self.sequence(depth);
        self.sequence(depth);
        if !is_divergent {
            self.set_scc();
            self.f.lane_branch(back, out);
            self.f.branch(Condition::SccZero, back, out);
            self.f.start_block(back);
            self.go(header, &params);
            return self.f.start_block(out);
        }

        self.exits.pop();
        let (condition, saved) = (self.compare(), self.fresh(Bank::Sgpr, self.mask_dwords()));
        let [scalars, again, done] =
            [&params[0], &params[1], &exit_params].map(|params| self.bindings(params));
        let (again, done) = (self.f.edge(header, &again), self.f.edge(exit, &done));
        let (stay, park) = if self.chance(4) {
            (done, again)
        } else {
            (again, done)
        };
        self.f.fork(condition, false, saved, stay, park);
        self.f.branch(Condition::ExecNonZero, back, exit);
        self.f.start_block(back);
        self.f.jump(header, &scalars);
        self.start_with_exec(exit, SOrB32, SOrB64, entered);
        self.values.truncate(scope);
        self.values.extend(exit_params);
    }

    /// Parks some lanes for the exit of the innermost divergent loop.
    fn leave_loop(&mut self) {
        let Some(Exit { to, params }) = self.exits.last().cloned() else {
            return;
        };
        let (condition, saved, next) = (
            self.compare(),
            self.fresh(Bank::Sgpr, self.mask_dwords()),
            self.f.new_block(),
        );
        let bindings = self.bindings(&params);
        let (stay, park) = (self.f.edge(next, &[]), self.f.edge(to, &bindings));
        self.f.fork(condition, true, saved, stay, park);
        self.f.jump(next, &[]);
        self.f.start_block(next);
    }
}
