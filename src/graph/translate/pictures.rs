//! Image nodes that stand for other steps: choices, and those that follow pictures.

use super::{Edges, Translator};
use crate::{
    graph::symbols::at_node,
    ops::{
        Builtin, OpError, Params, Rewrite, SOURCE_INDICES,
        image::{self, Chain},
    },
    program::{Operator, Step, Tensor, TensorId},
};

impl Translator<'_> {
    /// Adds a step for each alternative of a `one_of` but the last, and returns that one's.
    pub(super) fn choose(
        &mut self,
        index: usize,
        params: Params,
        edges: &Edges,
    ) -> Option<Rewrite> {
        let mut inputs = edges.inputs.clone();
        let types = self.types(&inputs);
        let steps = image::alternatives(&image::ONE_OF.args(&params, &types, &self.dims));
        let mut steps = self.or_refuse(steps, index, &inputs)?;
        let (builtin, params) = steps.pop()?;
        for (position, (builtin, params)) in steps.into_iter().enumerate() {
            inputs[0] = self.add_alternative(index, position, (builtin, params), &inputs, edges)?;
        }
        Some(Rewrite { builtin, params, inputs })
    }

    /// Returns the step's output.
    fn add_alternative(
        &mut self,
        index: usize,
        position: usize,
        (builtin, params): (&'static Builtin, Params),
        inputs: &[TensorId],
        edges: &Edges,
    ) -> Option<TensorId> {
        let (node, suffix) = (&self.graph.nodes[index], position.to_string());
        let op = self.instantiate(builtin, params, inputs, index)?;
        let name = self.tensor_names.make(&node.name, &suffix);
        let output = self.add_tensor(Tensor::written_by(node.backend, name, op.outputs().pop()?));
        let name = self.step_names.make(&node.name, &suffix);
        let mut step = Step::new(name, Operator::Builtin(op.clone()), node.backend);
        (step.inputs, step.outputs, step.after) =
            (inputs.to_vec(), vec![output], edges.after.clone());
        self.place(index, &mut step);
        if let Some(when) = self.when(index) {
            step.set_condition(when, &[]);
        }
        let step = self.estimate(step, &op, at_node(index))?;
        self.push(step, None);
        Some(output)
    }

    /// The step of a node that follows the geometry of `pictures`.
    pub(super) fn follow(
        &self,
        index: usize,
        params: Params,
        pictures: TensorId,
        reads_masks: bool,
    ) -> Option<Rewrite> {
        let (mut original, mut steps) = (pictures, Vec::new());
        while let Some(step) = self.picture_steps.get(&original).map(|id| &self.steps[id.index()]) {
            steps.push((step.builtin()?.downcast::<Chain>()?, &step.inputs[..]));
            original = step.inputs[0];
        }
        steps.reverse();
        let outputs = self.source.map(|source| self.symbols.outputs(source).collect::<Vec<_>>());
        let source = outputs.filter(|outputs| outputs[0] == original);
        let is_given = self.typed(original)?.place.is_read_only();
        let rewrite = if source.is_some() || (is_given && !reads_masks) {
            let indices = source.filter(|_| reads_masks).map(|outputs| outputs[SOURCE_INDICES]);
            image::following(params, (original, indices), &steps)
        } else {
            let start = if reads_masks { "the source" } else { "the source or an input" };
            let message = format!(
                "it follows only image operators without `when`, back to {start}, and `{}` comes from neither",
                self.typed(original)?.name
            );
            Err(OpError::input(0, message))
        };
        self.or_refuse(rewrite, index, &[pictures])
    }
}
