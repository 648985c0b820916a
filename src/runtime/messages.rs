//! Pieces of the runtime's error messages.

use crate::{Error, ErrorKind};

pub(crate) fn bad_input(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Input, message)
}

/// The first few items, and a count of the rest.
pub(crate) fn listed(mut items: impl Iterator<Item = String>) -> Option<String> {
    let shown = items.by_ref().take(8).collect::<Vec<_>>().join(", ");
    match items.count() {
        0 => (!shown.is_empty()).then_some(shown),
        more => Some(format!("{shown} and {more} more")),
    }
}
