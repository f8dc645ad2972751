//! Joins adjacent accesses, and the parameters that carry a matrix, into vectors.
//!
//! Requires the function that the folder built last, without dead instructions. It changes that in
//! place, and folds again only what builds or takes apart a new vector. It leaves dead instructions
//! behind.

mod accesses;
mod accumulators;

use cranelift_entity::EntityRef;
use cranelift_entity::packed_option::PackedOption;
use rgcn_ir::{Block, Cfg, Function, Module, Op, Terminator, Value, refill};

use crate::fold::{Folder, FolderMemory, Parts, Setting};
use accesses::{Merges, Role, Run};

#[derive(Default)]
pub(crate) struct Widener {
    merges: Merges,
    replacements: Vec<PackedOption<Value>>,
    /// The result of each run of loads.
    wide_loads: Vec<PackedOption<Value>>,
    insts: Vec<Value>,
}

impl Widener {
    /// Returns whether anything changed.
    pub(crate) fn run(
        &mut self,
        module: &Module,
        function: &mut Function,
        cfg: &Cfg,
        memory: &mut FolderMemory,
        setting: Setting,
    ) -> bool {
        let has_new_params = memory.has_matrix() && accumulators::join(function, cfg);
        self.merges
            .plan(function, cfg, module, memory, setting.target);
        if !has_new_params && self.merges.is_empty() {
            return false;
        }
        refill(&mut self.replacements, function.value_count(), None.into());
        refill(&mut self.wide_loads, self.merges.run_count(), None.into());
        let mut folder = Folder::resume(function, memory, setting, self.merges.run_count() * 4);
        folder.is_lowering = true;
        for &block in cfg.order() {
            let scope = folder.open_scope();
            self.rewrite_block(&mut folder, block, has_new_params);
            folder.close_scope(scope);
        }
        true
    }

    fn current(&self, value: Value) -> Value {
        self.replacements[value.index()].expand().unwrap_or(value)
    }

    fn rewrite_block(&mut self, folder: &mut Folder<'_>, block: Block, folds_all_vectors: bool) {
        folder.block = block;
        self.insts.clear();
        self.insts.extend_from_slice(folder.function.insts(block));
        folder.function.blocks[block].insts.truncate(0);
        for index in 0..self.insts.len() {
            let value = self.insts[index];
            let mut has_changed = folds_all_vectors;
            for operand in folder.function.operands_mut(value) {
                if let Some(new) = self.replacements[operand.index()].expand() {
                    (*operand, has_changed) = (new, true);
                }
            }
            let is_vector_operation = |op| matches!(op, Op::Extract | Op::Bitcast | Op::Build);
            let needs_folding = has_changed && is_vector_operation(folder.function[value].op);
            if !needs_folding && self.merges.role(value) == Role::Alone {
                folder.keep(value);
                continue;
            }
            let inst = folder.inst(value);
            folder.position = folder.function.position_of(value);
            self.replacements[value.index()] = match inst.op {
                Op::Extract | Op::Bitcast => Some(folder.emit(inst)),
                Op::Build => {
                    Some(folder.build(inst.ty, &Parts::from(folder.function.operands(value))))
                }
                _ => self.merge(folder, value),
            }
            .into();
        }
        let mut terminator = *folder.function.terminator(block);
        if let Terminator::Branch { cond, .. } = &mut terminator {
            *cond = self.current(*cond);
        }
        for edge in terminator.edges_mut() {
            for arg in edge.args.as_mut_slice(&mut folder.function.lists) {
                *arg = self.current(*arg);
            }
        }
        folder.terminate(terminator);
    }

    /// The new value of a load. A store has none.
    fn merge(&mut self, folder: &mut Folder<'_>, access: Value) -> Option<Value> {
        let ty = folder.ty(access);
        match self.merges.role(access) {
            Role::Alone | Role::Dropped => None,
            Role::Forwarded(stored) => Some(folder.reinterpret(ty, self.current(stored))),
            Role::Loaded {
                run: number,
                offset,
            } => {
                let wide = self.wide_loads[number as usize]
                    .expand()
                    .unwrap_or_else(|| {
                        let run = self.merges.run(number);
                        let address = self.address_of(folder, run);
                        folder.load(run.ty, address, run.access)
                    });
                self.wide_loads[number as usize] = wide.into();
                Some(folder.slice(ty, wide, offset.into()))
            }
            Role::Stores { run: number } => {
                let parts: Parts = self
                    .merges
                    .stored_values(number)
                    .iter()
                    .map(|&part| self.current(part))
                    .collect();
                let run = self.merges.run(number);
                let (address, wide) = (
                    self.address_of(folder, run),
                    folder.concatenate(run.ty, &parts),
                );
                folder.store(address, wide, run.access);
                None
            }
        }
    }

    fn address_of(&self, folder: &mut Folder<'_>, run: &Run) -> Value {
        let base = self.current(run.base);
        let offset = folder.constant(folder.ty(base).as_int(), run.offset as u64);
        folder.binary_with(Op::PtrAdd, run.flags, base, offset)
    }
}
