//! Branches and loops inside an expansion. All lanes that enter one leave it together.

use rgcn_ir::{Block, Terminator, Value};

use super::Folder;

impl Folder<'_> {
    /// Runs `body` until it gives a clear `i1`, and at least once. The body maps the state to the
    /// next state, and the last state is returned. Values of the body stay usable, since it
    /// dominates what follows.
    pub(crate) fn repeat<const N: usize>(
        &mut self,
        initial: [Value; N],
        body: impl FnOnce(&mut Self, [Value; N]) -> (Value, [Value; N]),
    ) -> [Value; N] {
        let header = self.add_block();
        self.jump(header, &initial);
        self.block = header;
        let state = initial.map(|value| self.add_param(header, self.ty(value)));
        let (again, next) = body(self, state);
        let exit = self.add_block();
        let edges = [
            self.function.edge(header, &next),
            self.function.edge(exit, &[]),
        ];
        self.terminate(Terminator::Branch { cond: again, edges });
        self.block = exit;
        next
    }

    /// Runs `arm` with `true` in the lanes where `cond` is set, and with `false` in the others.
    pub(crate) fn either<const N: usize>(
        &mut self,
        cond: Value,
        mut arm: impl FnMut(&mut Self, bool) -> [Value; N],
    ) -> [Value; N] {
        if let Some(bit) = self.bits(cond) {
            return arm(self, bit != 0);
        }
        let (head, outer) = (self.block, self.scope);
        self.terminate(Terminator::Unreachable);
        let arms = [true, false].map(|taken| {
            let scope = self.open_scope();
            let first = self.add_block();
            self.block = first;
            let results = arm(self, taken);
            self.terminate(Terminator::Unreachable);
            self.close_scope(scope);
            (first, self.block, results)
        });
        self.scope = outer;
        let join = self.add_block();
        let edges = arms.map(|(first, last, results)| {
            if first == last && self.function.insts(first).is_empty() {
                return self.function.edge(join, &results);
            }
            self.block = last;
            self.jump(join, &results);
            self.function.edge(first, &[])
        });
        self.function.blocks[head].terminator = Terminator::Branch { cond, edges };
        self.block = join;
        arms[0].2.map(|value| self.add_param(join, self.ty(value)))
    }

    /// Runs `body` in the lanes where `cond` is set.
    pub(crate) fn when(&mut self, cond: Value, mut body: impl FnMut(&mut Self)) {
        self.either(cond, |folder, taken| {
            if taken {
                body(folder);
            }
            []
        });
    }

    fn jump(&mut self, to: Block, args: &[Value]) {
        let edge = self.function.edge(to, args);
        self.terminate(Terminator::Jump(edge));
    }
}
