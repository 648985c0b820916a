//! Scopes, which own tensors.

use std::{fmt, marker::PhantomData};

use super::store::Store;

/// Owns tensors, and frees them when it closes.
///
/// A tensor borrows its scope, so using one after its scope has closed does not compile:
///
/// ```compile_fail,E0505
/// let scope = streamplan::Scope::new();
/// let tensor = scope.tensor(&[1], &[1.0f32]).unwrap();
/// scope.close();
/// tensor.shape();
/// ```
///
/// Nor does closing a scope before its children:
///
/// ```compile_fail,E0505
/// let parent = streamplan::Scope::new();
/// let child = parent.child();
/// parent.close();
/// ```
#[derive(Default)]
pub struct Scope<'parent> {
    pub(crate) store: Store,
    _parent: PhantomData<&'parent Store>,
}

impl Scope<'static> {
    /// A scope with no parent.
    pub fn new() -> Self {
        Self::default()
    }
}

impl Scope<'_> {
    /// A scope that must close before this one.
    pub fn child(&self) -> Scope<'_> {
        Scope::default()
    }

    /// How many tensors it owns.
    pub fn len(&self) -> usize {
        self.store.len()
    }

    /// Whether it owns none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Frees what it owns, as dropping it does. Memory that an iteration, a slice in another
    /// scope or a stream still uses is reused only when they have finished.
    pub fn close(self) {}
}

// This makes the borrow of the parent last until the drop.
impl Drop for Scope<'_> {
    fn drop(&mut self) {}
}

impl fmt::Debug for Scope<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scope").field("tensors", &self.len()).finish_non_exhaustive()
    }
}
