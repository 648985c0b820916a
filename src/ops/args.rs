//! An operator's table of parameters, and typed access to what a node gives for them.

use super::{Params, Value};
use crate::{
    suggest::did_you_mean,
    tensor::{DType, Dim, TensorType},
};

/// The parameter in which the front end passes a random operator a hash of its node's name.
pub(crate) const SALT: &str = "salt";

/// One row of an operator's table, which is also its documentation.
pub(crate) struct Param {
    pub name: &'static str,
    /// What to write, such as "`[height, width]`".
    pub form: &'static str,
    /// As RON. Without one, the parameter is required unless the operator asks [`Args::has`].
    pub default: Option<&'static str>,
    /// Whether text here names a tensor, which the front end turns into [`Value::input`].
    pub takes_tensor: bool,
    pub doc: &'static str,
}

impl Param {
    /// One that cannot name a tensor.
    pub const fn fixed(
        name: &'static str,
        form: &'static str,
        default: Option<&'static str>,
        doc: &'static str,
    ) -> Self {
        Self { name, form, default, takes_tensor: false, doc }
    }
}

/// Why an operator refuses a node.
#[derive(Debug)]
pub(crate) struct OpError {
    pub message: String,
    pub place: Blame,
}

/// What a diagnostic should point at.
#[derive(Debug, PartialEq)]
pub(crate) enum Blame {
    Node,
    Input(usize),
    Param(String),
}

impl OpError {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), place: Blame::Node }
    }

    pub fn input(position: usize, message: impl Into<String>) -> Self {
        Self { message: message.into(), place: Blame::Input(position) }
    }

    pub fn param(name: &str, message: impl Into<String>) -> Self {
        Self { message: message.into(), place: Blame::Param(name.to_owned()) }
    }
}

/// What a node gives an operator. It may come from a damaged plan, so trust none of it.
pub(crate) struct Args<'a> {
    /// The operator's.
    pub name: &'static str,
    pub table: &'static [Param],
    pub params: &'a Params,
    /// The node's `inputs`, then tensors that parameters name, then sample keys if random.
    pub inputs: &'a [TensorType],
    /// The graph's named dimensions.
    pub dims: &'a [Dim],
}

impl Args<'_> {
    pub(super) fn refuse_unknown(&self) -> Result<(), OpError> {
        let known = || self.table.iter().map(|param| param.name);
        match self.params.keys().find(|name| *name != SALT && known().all(|k| k != *name)) {
            Some(name) => {
                let mut hint = did_you_mean(name, known());
                if hint.is_empty() {
                    hint = "; `streamplan ops` lists each operator's own".to_owned();
                }
                Err(OpError::param(name, format!("unknown parameter `{name}`{hint}")))
            }
            None => Ok(()),
        }
    }

    pub fn has(&self, name: &str) -> bool {
        self.params.contains_key(name)
    }

    pub fn input(&self, position: usize) -> Result<&TensorType, OpError> {
        (self.inputs.get(position))
            .ok_or_else(|| OpError::new(format!("input {position} is missing")))
    }

    /// Converts a parameter or its default; `wanted` completes "`name` must be ...".
    pub fn get<T>(
        &self,
        name: &str,
        wanted: &str,
        convert: impl FnOnce(&Value) -> Option<T>,
    ) -> Result<T, OpError> {
        let default: Option<Value>;
        let value = match self.params.get(name) {
            Some(value) => value,
            None => {
                let row = self.table.iter().find(|param| param.name == name);
                default = row.and_then(|row| ron::from_str(row.default?).ok());
                let missing =
                    || OpError::new(format!("parameter `{name}` is missing: give {wanted}"));
                default.as_ref().ok_or_else(missing)?
            }
        };
        convert(value).ok_or_else(|| OpError::param(name, format!("`{name}` must be {wanted}")))
    }

    pub fn flag(&self, name: &str) -> Result<bool, OpError> {
        self.get(name, "`true` or `false`", Value::as_bool)
    }

    pub fn number(&self, name: &str) -> Result<f64, OpError> {
        self.get(name, "a number", Value::as_f64)
    }

    pub fn integer(
        &self,
        name: &str,
        range: std::ops::RangeInclusive<i64>,
    ) -> Result<i64, OpError> {
        let wanted = format!("a whole number from {} to {}", range.start(), range.end());
        self.get(name, &wanted, |value| value.as_i64().filter(|number| range.contains(number)))
    }

    /// One of `options`, named in any case.
    pub fn choice<T: Copy>(&self, name: &str, options: &[(&str, T)]) -> Result<T, OpError> {
        let names: Vec<String> = options.iter().map(|(name, _)| format!("{name:?}")).collect();
        self.get(name, &format!("one of {}", names.join(", ")), |value| {
            let given = value.as_str()?;
            options.iter().find(|(name, _)| name.eq_ignore_ascii_case(given)).map(|&(_, it)| it)
        })
    }

    pub fn dtype(&self, name: &str) -> Result<DType, OpError> {
        self.choice(name, &DType::ALL.map(|dtype| (dtype.name(), dtype)))
    }

    /// The position of a random operator's keys, one for each of `samples`, and its node's salt.
    pub fn keys(&self, samples: &Dim) -> Result<(usize, u64), OpError> {
        if self.inputs.last() != Some(&TensorType::new(DType::I64, [samples.clone()])) {
            return Err(OpError::new(format!("the last input must be the keys, I64[{samples}]")));
        }
        Ok((self.inputs.len() - 1, self.get(SALT, "a whole number", Value::as_i64)? as u64))
    }
}
