//! What runtimes share: weights and state.

use std::{path::PathBuf, sync::Arc};

use pyo3::prelude::*;

use crate::{
    caller::Caller,
    error::OrRaise,
    process::Inheritable,
    tensor::{Held, Tensor},
    waiting::{Turns, wait, wait_with},
};

#[pyclass(frozen, module = "streamplan._native")]
pub struct Weights(Inheritable<streamplan::Weights>);

impl Weights {
    pub fn share(&self, py: Python<'_>) -> PyResult<streamplan::Weights> {
        self.0.get(py, "set of weights").cloned()
    }
}

#[pymethods]
impl Weights {
    #[new]
    fn new(
        py: Python<'_>,
        files: Vec<PathBuf>,
        tensors: Vec<(String, Bound<'_, Tensor>)>,
    ) -> PyResult<Self> {
        let open =
            move || files.iter().try_fold(streamplan::Weights::new(), |all, it| all.file(it));
        let mut weights = wait(py, open)?.or_raise(py)?;
        for (key, tensor) in tensors {
            weights = weights.tensor(&key, &tensor.get().owned(py)?);
        }
        Ok(Self(Inheritable::new(weights)))
    }
}

#[pyclass(frozen, module = "streamplan._native")]
pub struct State {
    state: Inheritable<streamplan::State>,
    /// Keeps the calls in order, also after one is interrupted.
    turn: Arc<Turns<()>>,
}

impl State {
    pub fn new(state: streamplan::State) -> Self {
        Self { state: Inheritable::new(state), turn: Arc::default() }
    }

    pub fn share(&self, py: Python<'_>) -> PyResult<streamplan::State> {
        self.state.get(py, "state").cloned()
    }

    fn with<T: Send + 'static>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&streamplan::State) -> streamplan::Result<T> + Send + 'static,
    ) -> PyResult<T> {
        let state = self.share(py)?;
        // An operator must get the library's refusal, and not queue behind a call that awaits it.
        let turn = if Caller::any_is_calling() { Arc::default() } else { self.turn.clone() };
        wait_with(py, turn, move |()| work(&state))?.or_raise(py)
    }
}

#[pymethods]
impl State {
    fn get(&self, py: Python<'_>, name: String) -> PyResult<Tensor> {
        Ok(Tensor::new(Held::new(self.with(py, move |state| state.get(&name))?, None)))
    }

    fn set(&self, py: Python<'_>, name: String, value: &Tensor) -> PyResult<()> {
        let value = value.owned(py)?;
        self.with(py, move |state| state.set(&name, &value))
    }

    fn reset(&self, py: Python<'_>) -> PyResult<()> {
        self.with(py, streamplan::State::reset)
    }

    fn save(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        self.with(py, move |state| state.save(path))
    }

    fn load(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        self.with(py, move |state| state.load(path))
    }
}
