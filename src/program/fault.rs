//! What a rule that graphs and plans share says when it is broken.

pub(crate) struct Fault {
    /// The field to blame, as a graph file names it.
    pub field: &'static str,
    pub message: String,
}

impl Fault {
    pub(super) fn at(field: &'static str, message: impl Into<String>) -> Result<(), Self> {
        Err(Self { field, message: message.into() })
    }
}
