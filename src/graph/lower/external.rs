//! Nodes that declare their own outputs: external operators and users' kernels.

use super::Lowering;
use crate::{
    graph::symbols::{at_node, check_name},
    ops::BATCH,
    program::{Action, Step, Tensor, TensorId},
    text::Diagnostic,
};

impl Lowering<'_> {
    pub(super) fn external(
        &mut self,
        index: usize,
        step: &mut Step,
        inputs_are_typed: bool,
    ) -> Option<()> {
        let (node, at) = (&self.graph.nodes[index], at_node(index));
        check_name(&node.op, || at.field("op"), self.errors);
        for (position, (row, &id)) in node.outputs.iter().zip(&step.outputs).enumerate() {
            let at = at.field("outputs").item(position);
            let ty = match (row.dtype, &row.shape) {
                (Some(dtype), Some(shape)) => self.declared_type(dtype, shape, at),
                _ => self.errors.refuse(|| {
                    Diagnostic::new(
                        at,
                        format!("output `{}` needs a `dtype` and a `shape`", row.name),
                    )
                    .help(format!("`{}` has a dot, so nothing infers them", node.op))
                }),
            };
            self.tensors[id.index()] =
                ty.map(|ty| Tensor::written_by(node.backend, row.name.to_string(), ty));
        }
        self.add_scratch(step, node.scratch_bytes, at.field("scratch_bytes"))?;
        if !inputs_are_typed || step.outputs.iter().any(|&id| self.typed(id).is_none()) {
            return None;
        }
        if let Some(kernel) = &node.kernel {
            step.action = Action::Kernel(Box::new(self.kernel(kernel, step, at)?));
        }
        self.follows_source(index, step)
    }

    /// The source sets `batch` as it runs, so whatever uses it must come after.
    pub(super) fn follows_source(&self, index: usize, step: &Step) -> Option<()> {
        let Some(source) = self.source.filter(|&source| source != index) else { return Some(()) };
        let has_batch = |&id: &TensorId| self.typed(id).is_some_and(|it| it.ty.has_dim(BATCH));
        let in_launch = matches!(&step.action, Action::Kernel(kernel)
            if kernel.dims().any(|dim| dim.name() == Some(BATCH)));
        if step.inputs.iter().any(has_batch) || !(in_launch || step.outputs.iter().any(has_batch)) {
            return Some(());
        }
        self.errors.refuse(|| {
            let title =
                format!("`{}` uses `{BATCH}`, but has no input with that dimension", step.name);
            Diagnostic::new(at_node(index).field("name"), title)
                .also(at_node(source).field("name"), "this source sets it as it runs")
                .help("add such an input; the source's labels will do")
        })
    }
}
