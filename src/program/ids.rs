//! Typed indices into a program.

use crate::tensor::typed_id;

typed_id!(
    /// A position among a program's steps.
    StepId
);
typed_id!(
    /// A stream's number.
    StreamId
);
