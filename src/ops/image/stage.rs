//! One node's image operator: its effect, and the samples to which it applies.

use std::sync::Arc;

use super::{
    amount::{Amount, Drawn, Sample},
    effect::{Effect, ImageOperator, Kind},
    geometry::{Axis, Filter},
    operators,
    params::PROBABILITY,
};
use crate::{
    ops::{OpError, Params, SALT, Value, philox::Draws},
    tensor::TensorType,
};

/// The parameter that lists stages, each as a record.
pub(super) const STAGES: &str = "stages";
pub(super) const MAX_STAGES: usize = 12;
/// The field that names the operator in a stage's record.
const OP: &str = "op";

#[derive(Clone)]
pub(super) struct Stage {
    pub operator: &'static ImageOperator,
    /// As a plan stores them.
    pub params: Params,
    pub effect: Arc<dyn Effect>,
    pub kind: Kind,
    pub probability: Amount,
    /// Set if it draws random numbers.
    pub salt: Option<u64>,
}

impl Stage {
    pub fn parse(op: &str, params: Params, inputs: &[TensorType]) -> Result<Self, OpError> {
        let operator = (operators::ALL.iter().find(|operator| operator.entry.name == op))
            .ok_or_else(|| OpError::new(format!("`{op}` is not an image operator")))?;
        let args = operator.entry.args(&params, inputs, &[]);
        args.refuse_unknown()?;
        let mut probability = Amount::Constant(1.0);
        if args.has(PROBABILITY.name) {
            probability = Amount::parse(&args, PROBABILITY.name, 0.0..=1.0)?;
        }
        let salt = match (operator.entry.random_over)(&args) {
            Some(_) => Some(args.get(SALT, "a whole number", Value::as_i64)? as u64),
            None => None,
        };
        let effect = (operator.parse)(&args)?;
        Ok(Self { operator, params, kind: effect.kind(), effect: effect.into(), probability, salt })
    }

    /// From records as [`Self::record`] makes them.
    pub fn parse_list(records: &[Value], inputs: &[TensorType]) -> Result<Vec<Self>, OpError> {
        let mut stages = Vec::with_capacity(records.len());
        for record in records {
            let Value::Record(fields) = record else {
                return Err(OpError::new("a stage must be a record"));
            };
            let mut params = fields.clone();
            let op = params.remove(OP);
            let op = op.as_ref().and_then(Value::as_str).unwrap_or("");
            stages.push(Self::parse(op, params, inputs)?);
        }
        Ok(stages)
    }

    /// Its operator and parameters, for a list of stages. `tensor` says what to write for a
    /// parameter that names the input at some position.
    pub fn record(&self, mut tensor: impl FnMut(usize) -> Value) -> Value {
        let mut fields = self.params.clone();
        for value in fields.values_mut() {
            if let Some(position) = value.as_input() {
                *value = tensor(position);
            }
        }
        fields.insert(OP.to_owned(), self.operator.entry.name.into());
        Value::Record(fields)
    }

    pub fn reads_tensor(&self) -> bool {
        self.params.values().any(|value| value.as_input().is_some())
    }

    /// Whether it crops, pads or resizes.
    pub fn reshapes(&self) -> bool {
        matches!(self.kind, Kind::Resample(_) | Kind::Window { .. })
    }

    pub fn is_flip(&self) -> bool {
        matches!(self.kind, Kind::Flip)
    }

    /// How far beyond a pixel a blur reads.
    pub fn radius(&self) -> u32 {
        if let Kind::Blur { radius } = self.kind { radius } else { 0 }
    }

    pub fn filter(&self) -> Option<Filter> {
        if let Kind::Resample(filter) = self.kind { Some(filter) } else { None }
    }

    pub fn fill(&self) -> Option<u8> {
        if let Kind::Window { fill } = self.kind { Some(fill) } else { None }
    }

    /// The stage's random numbers, unless it passes this sample over.
    pub fn applies_to<'a>(&self, sample: Sample<'a>) -> Option<Drawn<'a>> {
        let drawn =
            Drawn { sample, draws: Draws { key: sample.key, salt: self.salt.unwrap_or(0) } };
        // It is drawn as if it came after the four amounts of the effect.
        let probability = drawn.value(4, self.probability);
        drawn.draws.chance(0, probability).then_some(drawn)
    }
}

/// A pass is: resample, crop and pad; change values; blur; change values; normalize. A flip can
/// stand anywhere before the last, since it commutes with the changes of value.
pub(super) fn fits_one_pass<'a>(stages: impl IntoIterator<Item = &'a Stage>) -> bool {
    let may_follow = |earlier: Kind, later: Kind| match (earlier, later) {
        (Kind::Normalize(_), _) | (Kind::Blur { .. }, Kind::Blur { .. }) => false,
        (Kind::Flip, _) => true,
        (_, Kind::Resample(_)) => false,
        (Kind::Resample(_), Kind::Window { .. }) => true,
        (Kind::Window { fill }, Kind::Window { fill: later }) => fill == later,
        (Kind::Tone | Kind::Blur { .. }, Kind::Window { .. }) => false,
        (_, Kind::Flip | Kind::Tone | Kind::Blur { .. } | Kind::Normalize(_)) => true,
    };
    let mut before = Vec::new();
    for Stage { kind, .. } in stages {
        if before.len() == MAX_STAGES || !before.iter().all(|&it| may_follow(it, *kind)) {
            return false;
        }
        before.push(*kind);
    }
    true
}

/// The map from the result of `stages` into a picture of `size`.
pub(super) fn trace(stages: &[Stage], size: [u32; 2], sample: Sample) -> [Axis; 2] {
    let mut axes = size.map(Axis::whole);
    for stage in stages.iter().filter(|stage| stage.reshapes() || stage.is_flip()) {
        let Some(drawn) = stage.applies_to(sample) else { continue };
        stage.effect.move_pixels(&mut axes, drawn);
        if stage.filter() == Some(Filter::Nearest) {
            // A centre on a border goes to the pixel that comes later in the stage's input.
            for axis in &mut axes {
                axis.start += 1e-7f64.copysign(axis.scale);
            }
        }
    }
    axes
}
