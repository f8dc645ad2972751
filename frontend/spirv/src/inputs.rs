//! Built-in variables, which become calls of the work-item functions.

use rgcn_frontend::fault::Result;
use rgcn_frontend::syntax::{Ref, TypeId};
use spirv::{BuiltIn, Op};

use crate::emit::Refs;
use crate::memory::Pointee;
use crate::{Id, Parser, Value};

/// How a built-in's function gives its value.
enum Form {
    /// It takes an axis.
    PerAxis,
    Scalar,
    /// It gives four words.
    Ballot,
}

impl Parser<'_> {
    fn input_function(&self, built_in: BuiltIn) -> Result<(&'static str, Form)> {
        use {BuiltIn::*, Form::*};
        Ok(match built_in {
            LocalInvocationId => ("get_local_id", PerAxis),
            WorkgroupId => ("get_group_id", PerAxis),
            GlobalInvocationId if self.tables.is_shader => ("get_grid_id", PerAxis),
            GlobalInvocationId => ("get_global_id", PerAxis),
            WorkgroupSize => ("get_local_size", PerAxis),
            EnqueuedWorkgroupSize => ("get_enqueued_local_size", PerAxis),
            NumWorkgroups => ("get_num_groups", PerAxis),
            GlobalSize => ("get_global_size", PerAxis),
            GlobalOffset => ("get_global_offset", PerAxis),
            LocalInvocationIndex => ("get_local_linear_id", Scalar),
            GlobalLinearId => ("get_global_linear_id", Scalar),
            WorkDim => ("get_work_dim", Scalar),
            SubgroupSize if !self.tables.is_shader => ("get_sub_group_size", Scalar),
            SubgroupSize | SubgroupMaxSize => ("get_max_sub_group_size", Scalar),
            NumSubgroups | NumEnqueuedSubgroups => ("get_num_sub_groups", Scalar),
            SubgroupId => ("get_sub_group_id", Scalar),
            SubgroupLocalInvocationId => ("get_sub_group_local_id", Scalar),
            SubgroupEqMask => ("get_sub_group_eq_mask", Ballot),
            SubgroupGeMask => ("get_sub_group_ge_mask", Ballot),
            SubgroupGtMask => ("get_sub_group_gt_mask", Ballot),
            SubgroupLeMask => ("get_sub_group_le_mask", Ballot),
            SubgroupLtMask => ("get_sub_group_lt_mask", Ballot),
            other => return Err(self.needs(&format!("the built-in `{other:?}`"))),
        })
    }

    /// An access chain into a built-in vector.
    pub(crate) fn input_component(
        &mut self,
        ty: Id,
        place: Pointee,
        indices: &[Id],
        has_element: bool,
    ) -> Result<Value> {
        let component = match (has_element, indices) {
            (false, &[component]) => component,
            (true, &[element, component]) if self.integer(element)? == 0 => component,
            _ => {
                return Err(self
                    .current
                    .invalid("may only name one component of a built-in"));
            }
        };
        let component = self.value(component)?;
        Ok(Value {
            value: self.resize(component, TypeId::I32, false)?,
            ty,
            place,
        })
    }

    /// Translators make `get_global_size(3)` an extraction beyond the vector's end. OpenCL defines
    /// its result, and the work-item function gives that.
    pub(crate) fn component_of_input(&mut self, result: TypeId) -> Result<Option<Ref>> {
        let (op @ (Op::VectorExtractDynamic | Op::CompositeExtract), &[_, _, vector, index]) =
            (self.current.op, self.current.operands)
        else {
            return Ok(None);
        };
        let Some(built_in) = self.operand(vector)?.place.loaded_input else {
            return Ok(None);
        };
        let index = if op == Op::CompositeExtract {
            self.int(TypeId::I32, index.into())
        } else {
            self.value(index)?
        };
        let index = self.resize(index, TypeId::I32, false)?;
        self.input(built_in, index, result).map(Some)
    }

    /// The whole built-in if `result` is a vector, and else the one component.
    pub(crate) fn input(
        &mut self,
        built_in: BuiltIn,
        component: Ref,
        result: TypeId,
    ) -> Result<Ref> {
        if built_in == BuiltIn::DeviceIndex {
            return Ok(self.int(result, 0));
        }
        let ((name, form), (element, lanes)) = (
            self.input_function(built_in)?,
            self.unit.types.lanes(result),
        );
        match form {
            Form::Scalar => self.library(name, result, &[]),
            Form::PerAxis if lanes == 1 => self.library(name, result, &[component]),
            Form::PerAxis => {
                let mut components = Refs::new();
                for axis in 0..lanes {
                    let axis = self.int(TypeId::I32, axis.into());
                    components.push(self.library(name, element, &[axis])?);
                }
                self.construct(result, &components)
            }
            Form::Ballot => {
                let words = self.vector_type(TypeId::I32, 4)?;
                let ballot = self.library(name, words, &[])?;
                if lanes == 1 {
                    self.plain(
                        rgcn_frontend::syntax::Op::ExtractElement,
                        &[ballot, component],
                    )
                } else {
                    Ok(ballot)
                }
            }
        }
    }
}
