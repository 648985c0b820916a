//! The one error type of the public API.

use std::{fmt, path::Path, sync::Arc};

use crate::user_code::Contained;

/// The result of a fallible call in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Any error that an operator returns.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// What kind of thing went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A file could not be read or written.
    Io,
    /// A graph is not valid. The message holds the diagnostics.
    Graph,
    /// A plan is damaged or unsafe.
    Plan,
    /// A file was written by a newer release.
    Version,
    /// A documented limit, or a cap that the caller set, cannot be met.
    Limit,
    /// An option or environment variable has an unusable value.
    Setting,
    /// Data given to a call does not fit it.
    Input,
    /// A plan needs operators, a source or trust that the runtime was not given.
    Unbound,
    /// An operator failed. Only its iteration is lost, and any state that the plan writes.
    Operator,
    /// CUDA is absent, or one of its calls failed.
    Device,
    /// Host or device memory ran out.
    OutOfMemory,
    /// A panic or device fault has stopped the runtime for good.
    Poisoned,
    /// An iteration failed, and may have left a state half written. Reset it, or set it.
    StateLost,
}

/// An error with its place and cause.
///
/// Where the cause is an error that your own operator returned, `source()` has it, and `Display`
/// leaves it out. Any other cause is part of the message. `{:#}` and `Debug` always show it all.
#[derive(Clone)]
pub struct Error(Box<Details>);

#[derive(Clone)]
struct Details {
    kind: ErrorKind,
    message: String,
    step: Option<(String, u64)>,
    source: Option<Arc<UsersError>>,
}

struct UsersError {
    /// Errors are dropped, and shown, where unwinding would hang the runtime.
    error: Contained<BoxError>,
    shown: String,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new(Details { kind, message: message.into(), step: None, source: None }))
    }

    /// `action` reads as in "cannot read".
    pub(crate) fn io(action: &str, path: &Path, cause: std::io::Error) -> Self {
        let name = path.display().to_string();
        // In a graph, `"data\table.npy"` has a tab in it.
        if cause.kind() == std::io::ErrorKind::NotFound && name.contains(['\t', '\n', '\r']) {
            let message =
                format!("cannot {action} {name:?}, in which a backslash may have begun an escape");
            return Self::new(ErrorKind::Io, message).caused_by(cause);
        }
        Self::new(ErrorKind::Io, format!("cannot {action} {name}")).caused_by(cause)
    }

    pub(crate) fn caused_by(mut self, cause: impl fmt::Display) -> Self {
        self.0.message = format!("{}: {cause:#}", self.0.message);
        self
    }

    #[cfg(feature = "runtime")]
    pub(crate) fn with_source(mut self, users: BoxError) -> Self {
        let error = Contained::new(users);
        let shown = crate::user_code::catch(|| with_causes(&**error))
            .unwrap_or_else(|panic| format!("its error panicked when shown: {panic}"));
        self.0.source = Some(Arc::new(UsersError { error, shown }));
        self
    }

    #[cfg(feature = "runtime")]
    pub(crate) fn in_step(node: &str, iteration: u64) -> Self {
        let message = format!("node `{node}` failed in iteration {iteration}");
        let mut error = Self::new(ErrorKind::Operator, message);
        error.0.step = Some((node.to_owned(), iteration));
        error
    }

    #[cfg(feature = "runtime")]
    pub(crate) fn with_kind(mut self, kind: ErrorKind) -> Self {
        self.0.kind = kind;
        self
    }

    /// What kind of thing went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The node that was running, for a failure at run time.
    pub fn node(&self) -> Option<&str> {
        self.0.step.as_ref().map(|(node, _)| node.as_str())
    }

    /// The iteration that was running, for a failure at run time.
    pub fn iteration(&self) -> Option<u64> {
        self.0.step.as_ref().map(|&(_, iteration)| iteration)
    }
}

/// An error and its sources. A chain that loops is cut short.
#[cfg(feature = "runtime")]
fn with_causes(error: &(dyn std::error::Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |error| error.source()).take(32);
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0.source {
            Some(source) if f.alternate() => write!(f, "{}: {}", self.0.message, source.shown),
            _ => f.write_str(&self.0.message),
        }
    }
}

// `unwrap` and `fn main() -> Result` print this form, and diagnostics must stay readable there.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self:#}")
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        let cause: &BoxError = &self.0.source.as_ref()?.error;
        Some(cause.as_ref())
    }
}
