//! A kernel with its registers assigned, as text in the style of the machine IR's.

use rgcn_gpus::Target;

use super::{Item, Kernel, Terminator};
use crate::Reg;

impl Kernel {
    pub fn text(&self, target: Target) -> String {
        let mut text = format!("kernel {}\n", self.info.name);
        for (number, block) in self.blocks.iter().enumerate() {
            text += &format!("b{number}:\n");
            for item in self.items_of(block) {
                text += &match *item {
                    Item::Inst(inst) => format!("    {}\n", inst.display(target)),
                    Item::Wait(pending) => format!("    wait {:#x}\n", pending.bits()),
                    Item::Marker(marker) => format!("    marker {marker}\n"),
                    Item::GlobalAddress {
                        sgpr,
                        global,
                        offset,
                    } => {
                        format!(
                            "    {} = address {} imm:{offset}\n",
                            Reg::sgpr(sgpr, 2),
                            global.0
                        )
                    }
                };
            }
            text += &match block.terminator {
                Terminator::Jump(to) => format!("  jump b{to}\n"),
                Terminator::Branch {
                    condition,
                    taken,
                    not_taken,
                } => {
                    format!("  if {} b{taken} else b{not_taken}\n", condition.name())
                }
                Terminator::SkipIfNoLanes { skip_to, body } => {
                    format!("  if no_lanes b{skip_to} else b{body}\n")
                }
                Terminator::End => "  end\n".to_owned(),
            };
        }
        text
    }
}
