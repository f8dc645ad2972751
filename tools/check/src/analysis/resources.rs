//! A kernel's descriptor against its code, its target and its metadata.

use rgcn_gpus::{Feature, Generation, Target};
use rgcn_isa::{Format, Reg, RegFile};

use super::Finding;
use super::graph::Graph;
use crate::object::{Kernel, KernelMetadata, UserSgpr};
use crate::{Rule, operands};

pub(super) fn check(kernel: &Kernel, graph: &Graph) -> Vec<Finding> {
    let mut review = Review {
        kernel,
        target: kernel.target,
        findings: Vec::new(),
    };
    let used = review.registers(graph);
    review.descriptor(graph);
    match &kernel.metadata {
        Some(metadata) => {
            review.metadata(metadata, used);
            review.arguments(metadata);
        }
        None => review.require(
            false,
            Rule::Metadata,
            format_args!("the note has no entry for this kernel"),
        ),
    }
    review.findings
}

/// One past the highest register that the code names in each file.
#[derive(Clone, Copy, Default)]
struct Used {
    sgprs: u32,
    vgprs: u32,
    agprs: u32,
}

struct Review<'a> {
    kernel: &'a Kernel,
    target: Target,
    findings: Vec<Finding>,
}

impl Review<'_> {
    fn require(&mut self, holds: bool, rule: Rule, otherwise: std::fmt::Arguments<'_>) {
        if !holds {
            let kernel = self.kernel;
            self.findings.push(Finding::new(
                rule,
                &kernel.name,
                kernel.descriptor_address,
                otherwise.to_string(),
            ));
        }
    }

    /// Reports the highest register of each file, if it is beyond the allocation.
    fn registers(&mut self, graph: &Graph) -> Used {
        let (kernel, target) = (self.kernel, self.target);
        let named = || {
            let nodes = graph
                .nodes
                .iter()
                .map(|(&address, node)| (address, &node.inst));
            nodes.flat_map(|(address, inst)| {
                inst.def_regs()
                    .chain(inst.src_regs())
                    .map(move |reg| (reg, address, inst))
            })
        };
        let names = |special: Reg| named().any(|(reg, ..)| reg.overlaps(special));
        let uses_vcc = names(Reg::VCC)
            || graph
                .nodes
                .values()
                .any(|node| node.inst.opcode.reads_vcc());
        let hidden = target.extra_sgprs(uses_vcc, names(Reg::FLAT_SCRATCH));
        let sgprs = kernel
            .descriptor
            .allocated_sgprs(target)
            .map_or(u32::MAX, |all| all.saturating_sub(hidden));
        let (vgprs, agprs) = kernel.descriptor.allocated_vectors(target);

        let [used_sgprs, used_vgprs, used_agprs] = [
            (RegFile::Sgpr, sgprs),
            (RegFile::Vgpr, vgprs),
            (RegFile::Agpr, agprs),
        ]
        .map(|(file, allocated)| {
            let in_file = named().filter(|(reg, ..)| reg.file == file);
            let Some((reg, address, inst)) =
                in_file.min_by_key(|(reg, ..)| std::cmp::Reverse(reg.end()))
            else {
                return 0;
            };
            if reg.end() as u32 > allocated {
                let detail = format!(
                    "{reg}, but {} has only {allocated} for numbered use",
                    kernel.name
                );
                self.findings.push(
                    Finding::new(Rule::RegisterCount, &kernel.name, address, detail)
                        .at(inst, target),
                );
            }
            reg.end() as u32
        });

        for (&address, node) in &graph.nodes {
            if let Some(hazard) = operands::misread_shift_amount(&node.inst, vgprs + agprs, target)
            {
                self.findings
                    .push(Finding::of(&hazard, &kernel.name, address).at(&node.inst, target));
            }
        }
        Used {
            sgprs: used_sgprs,
            vgprs: used_vgprs,
            agprs: used_agprs,
        }
    }

    fn descriptor(&mut self, graph: &Graph) {
        let (descriptor, target) = (&self.kernel.descriptor, self.target);
        let mut require = |holds: bool, otherwise: std::fmt::Arguments<'_>| {
            self.require(holds, Rule::Descriptor, otherwise)
        };

        let (lds, scratch) = (descriptor.lds_bytes(), descriptor.scratch_bytes());
        require(
            lds <= target.max_lds_bytes(),
            format_args!("{lds} bytes of LDS are too many"),
        );
        require(
            scratch <= target.max_scratch_bytes(),
            format_args!("{scratch} bytes of scratch are too many"),
        );
        let has_scratch_insts = graph
            .nodes
            .values()
            .any(|node| node.inst.opcode.format() == Format::Scratch);
        require(
            descriptor.enables_scratch() || scratch == 0 && !has_scratch_insts,
            format_args!("the kernel uses scratch but does not enable it"),
        );

        let enabled = UserSgpr::ALL
            .into_iter()
            .filter(|&input| descriptor.enables(input));
        let inputs = enabled.map(UserSgpr::dwords).sum::<u32>() + descriptor.kernarg_preload().1;
        let user = descriptor.user_sgpr_count();
        require(
            inputs <= user,
            format_args!("the enabled inputs take {inputs} user SGPRs, but it counts {user}"),
        );
        let system = (0..3)
            .filter(|&axis| descriptor.enables_group_id(axis))
            .count() as u32
            + u32::from(descriptor.enables_group_info());
        require(
            user + system >= 16 || target.is_wave64() || !target.has(Feature::UserSgprInit16Bug),
            format_args!(
                "waves of 32 need 16 user and system SGPRs, but it has {}",
                user + system
            ),
        );
        let has_manual_scratch = descriptor.enables(UserSgpr::ScratchDescriptor)
            || descriptor.enables(UserSgpr::FlatScratchInit);
        require(
            !(has_manual_scratch && target.has(Feature::ArchitectedScratch)),
            format_args!("it asks for scratch inputs, but the hardware sets scratch up"),
        );
        require(
            target.generation() < Generation::Gfx10 || descriptor.rsrc1() >> 6 & 15 == 0,
            format_args!("the SGPR count must be zero from gfx10"),
        );
    }

    fn metadata(&mut self, metadata: &KernelMetadata, used: Used) {
        let (descriptor, target) = (&self.kernel.descriptor, self.target);
        let twins = [
            (
                ".group_segment_fixed_size",
                metadata.lds_bytes,
                descriptor.lds_bytes(),
            ),
            (
                ".private_segment_fixed_size",
                metadata.scratch_bytes,
                descriptor.scratch_bytes(),
            ),
            (".wavefront_size", metadata.wave_size, target.wave_size()),
            (
                ".uses_dynamic_stack",
                metadata.uses_dynamic_stack.into(),
                descriptor.uses_dynamic_stack().into(),
            ),
            // A descriptor may leave the size of the arguments unspecified.
            (
                ".kernarg_segment_size",
                metadata.kernarg_bytes,
                Some(descriptor.kernarg_bytes())
                    .filter(|&size| size > 0)
                    .unwrap_or(metadata.kernarg_bytes),
            ),
        ];
        for (key, stated, real) in twins {
            self.require(
                stated == real,
                Rule::Metadata,
                format_args!("{key} is {stated}, but the descriptor says {real}"),
            );
        }
        let counts = [
            (".sgpr_count", metadata.sgpr_count, used.sgprs),
            (
                ".vgpr_count",
                metadata.vgpr_count,
                target.total_vgprs(used.vgprs, used.agprs),
            ),
            (".agpr_count", metadata.agpr_count, used.agprs),
        ];
        for (key, stated, real) in counts {
            self.require(
                stated >= real,
                Rule::Metadata,
                format_args!("{key} is {stated}, but the code uses {real}"),
            );
        }

        let largest = metadata.max_group_size;
        let is_possible = (1..=Target::MAX_WORK_GROUP_SIZE).contains(&largest);
        self.require(
            is_possible,
            Rule::Metadata,
            format_args!(".max_flat_workgroup_size is {largest}"),
        );
        let required = metadata
            .required_group_size
            .map(|size| size.into_iter().fold(1, u32::saturating_mul));
        let lanes = required.unwrap_or(largest);
        self.require(
            lanes <= largest,
            Rule::Metadata,
            format_args!(".reqd_workgroup_size is above the largest, {largest}"),
        );
        // A work-group's waves share four SIMDs, or two in RDNA's CU mode.
        let simds = if target.has(Feature::Wave32) && target.cu_mode() {
            2
        } else {
            4
        };
        let (vgprs, agprs) = descriptor.allocated_vectors(target);
        let each = target
            .total_vgprs(vgprs, agprs)
            .next_multiple_of(target.vgpr_allocation_granule());
        let fits = lanes
            .div_ceil(target.wave_size())
            .div_ceil(simds)
            .saturating_mul(each)
            <= target.vgprs_per_simd();
        self.require(
            fits || !is_possible,
            Rule::Metadata,
            format_args!("a work-group of {lanes} does not fit with {each} VGPRs each"),
        );
    }

    fn arguments(&mut self, metadata: &KernelMetadata) {
        let mut extents: Vec<(u64, u64)> = metadata
            .arguments
            .iter()
            .map(|argument| (argument.offset.into(), argument.size.into()))
            .collect();
        extents.sort_unstable();
        let mut end = 0;
        for (offset, size) in extents {
            self.require(
                offset >= end,
                Rule::Metadata,
                format_args!("the argument at {offset} overlaps another"),
            );
            end = offset + size;
        }
        let size = metadata.kernarg_bytes;
        self.require(
            end <= size.into(),
            Rule::Metadata,
            format_args!("the arguments end at {end}, past .kernarg_segment_size, {size}"),
        );
    }
}
