//! Parameters that several image operators have.

use super::geometry::Filter;
use crate::{
    ops::{Args, Builtin, OpError, Param, Value},
    tensor::Dim,
};

/// The longest side that a parameter may ask for.
pub(super) const MAX_SIDE: i64 = 1 << 16;

pub(super) const TO_SIZE: &str = "U8[N, H, W, C] to U8[N, height, width, C]";
pub(super) const SIZE_FORM: &str = "`[height, width]` or one side";
pub(super) const SIZE: Param = Param::fixed("size", SIZE_FORM, None, "The size of the result.");
pub(super) const FILTER: Param = Param::fixed(
    "filter",
    r#"`"nearest"`, `"bilinear"` or `"cubic"`"#,
    Some(r#""bilinear""#),
    "Bilinear and cubic are antialiased, as in Pillow.",
);
pub(super) const FILL: Param =
    Param::fixed("fill", "0 to 255", Some("0"), "The value beyond the picture's edges.");
pub(super) const PROBABILITY: Param = Param {
    name: "probability",
    form: "number or tensor",
    default: Some("1"),
    takes_tensor: true,
    doc: "The chance that a picture is changed. A tensor of zeros and ones picks the pictures.",
};

/// The fields that most image operators share.
pub(super) const BASE: Builtin = Builtin {
    signature: "U8[N, H, W, C] to the same",
    random_over: |args| if has_random_parameter(args) { samples(args) } else { None },
    ..Builtin::BASE
};

fn has_random_parameter(args: &Args) -> bool {
    args.table.iter().filter(|row| row.takes_tensor).any(|row| match args.params.get(row.name) {
        Some(chance) if row.name == PROBABILITY.name => !matches!(chance.as_f64(), Some(0.0 | 1.0)),
        Some(amount) => amount.as_list().is_some(),
        None => false,
    })
}

/// The dimension that counts the pictures.
pub(super) fn samples(args: &Args) -> Option<Dim> {
    args.inputs.first()?.shape.first().cloned()
}

/// `N` whole numbers from `least` up, or one that stands for all.
pub(super) fn lengths<const N: usize>(value: &Value, least: i64) -> Option<[u32; N]> {
    let length =
        |value: &Value| Some(value.as_i64().filter(|n| (least..=MAX_SIDE).contains(n))? as u32);
    match value.as_list() {
        Some(items) => items.iter().map(length).collect::<Option<Vec<_>>>()?.try_into().ok(),
        None => Some([length(value)?; N]),
    }
}

pub(super) fn size(args: &Args, name: &str) -> Result<[u32; 2], OpError> {
    let wanted = format!("`[height, width]` or one side, from 1 to {MAX_SIDE}");
    args.get(name, &wanted, |value| lengths(value, 1))
}

pub(super) fn filter(args: &Args) -> Result<Filter, OpError> {
    use Filter::*;
    args.choice("filter", &[("nearest", Nearest), ("bilinear", Bilinear), ("cubic", Cubic)])
}

pub(super) fn fill(args: &Args) -> Result<u8, OpError> {
    Ok(args.integer("fill", 0..=255)? as u8)
}

/// Whether the node gives `size` rather than `other`.
pub(super) fn has_size_not(args: &Args, other: &str) -> Result<bool, OpError> {
    match (args.has("size"), args.has(other)) {
        (true, true) => Err(OpError::param(other, format!("give `size` or `{other}`, not both"))),
        (false, false) => Err(OpError::new(format!("give the parameter `size` or `{other}`"))),
        (has_size, _) => Ok(has_size),
    }
}
