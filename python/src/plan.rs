//! `streamplan.Graph` and `streamplan.Plan`.

use std::{path::PathBuf, sync::Arc};

use pyo3::{
    IntoPyObjectExt,
    exceptions::{PyTypeError, PyValueError},
    prelude::*,
    types::{PyBool, PyDict, PyList, PyString, PyTuple},
};
use streamplan::{
    BuiltinOperator, CompileOptions, Dim, Document, LoadOptions, PlanTensor, Profile, Value,
};

use crate::{
    error::OrRaise,
    waiting::{briefly, wait},
};

/// A graph that has been read and checked.
#[pyclass(frozen, module = "streamplan")]
pub struct Graph(Arc<streamplan::Graph>);

#[pymethods]
impl Graph {
    /// Reads a graph file. Paths in it are relative to the file.
    #[staticmethod]
    #[pyo3(signature = (path, *, parameters=None, sort=false))]
    fn load(
        py: Python<'_>,
        path: PathBuf,
        parameters: Option<&Bound<'_, PyDict>>,
        sort: bool,
    ) -> PyResult<Self> {
        let options = load_options(parameters, sort)?;
        let graph = wait(py, move || streamplan::Graph::load_with(path, &options))?;
        Ok(Self(Arc::new(graph.or_raise(py)?)))
    }

    /// Reads a graph from text. Paths in it are relative to the working directory.
    #[staticmethod]
    #[pyo3(signature = (text, *, parameters=None, sort=false))]
    fn parse(
        py: Python<'_>,
        text: String,
        parameters: Option<&Bound<'_, PyDict>>,
        sort: bool,
    ) -> PyResult<Self> {
        let options = load_options(parameters, sort)?;
        let graph = wait(py, move || streamplan::Graph::parse_with(&text, &options))?;
        Ok(Self(Arc::new(graph.or_raise(py)?)))
    }

    #[getter]
    fn name(&self) -> &str {
        self.0.name()
    }

    /// The graph as a graph file.
    fn to_ron(&self) -> String {
        self.0.to_ron()
    }

    /// Compiles the graph, and proves the result safe.
    #[pyo3(signature = (policy="auto", *, max_streams=None, max_memory=None, alignment=None, fusion=true, profile=None))]
    #[expect(clippy::too_many_arguments, reason = "they are Python's keywords")]
    fn compile(
        &self,
        py: Python<'_>,
        policy: &str,
        max_streams: Option<usize>,
        max_memory: Option<u64>,
        alignment: Option<u64>,
        fusion: bool,
        profile: Option<PathBuf>,
    ) -> PyResult<Plan> {
        let mut options = CompileOptions::new().policy(policy.parse().or_raise(py)?).fusion(fusion);
        if let Some(streams) = max_streams {
            options = options.max_streams(streams);
        }
        if let Some(bytes) = max_memory {
            options = options.max_memory(bytes);
        }
        if let Some(bytes) = alignment {
            options = options.alignment(bytes);
        }
        if let Some(path) = profile {
            options = options.profile(briefly(py, || Profile::load(path))?.or_raise(py)?);
        }
        let graph = self.0.clone();
        wait(py, move || graph.compile(&options))?.or_raise(py).map(Plan)
    }

    fn __repr__(&self) -> String {
        format!("<Graph {:?}>", self.0.name())
    }
}

/// A compiled graph, which has been proved safe.
#[pyclass(frozen, module = "streamplan")]
pub struct Plan(pub streamplan::Plan);

#[pymethods]
impl Plan {
    /// Reads a plan file, and proves it safe.
    #[staticmethod]
    fn load(py: Python<'_>, path: PathBuf) -> PyResult<Self> {
        wait(py, move || streamplan::Plan::load(path))?.or_raise(py).map(Self)
    }

    /// Reads a plan from text, and proves it safe.
    #[staticmethod]
    fn parse(py: Python<'_>, text: String) -> PyResult<Self> {
        wait(py, move || streamplan::Plan::parse(&text))?.or_raise(py).map(Self)
    }

    /// Writes a plan file. Any failure leaves the old file whole.
    fn save(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        briefly(py, || self.0.save(path))?.or_raise(py)
    }

    #[getter]
    fn name(&self) -> &str {
        self.0.name()
    }

    /// The element type and shape of each input, by name.
    #[getter]
    fn inputs<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        types(py, self.0.inputs().map(|input| (input.name(), input)))
    }

    /// The element type and shape of each output, by name.
    #[getter]
    fn outputs<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        types(py, self.0.outputs())
    }

    #[getter]
    fn _states<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        types(py, self.0.states().map(|state| (state.name(), state)))
    }

    /// Each stream's steps and waits, with offsets and costs.
    fn listing(&self) -> String {
        self.0.listing().to_string()
    }

    /// The listing to keep in a test. By node, the fewest of its lines change with the graph.
    #[pyo3(signature = (*, by_node = false))]
    fn snapshot(&self, by_node: bool) -> String {
        self.0.snapshot().by_node(by_node).to_string()
    }

    /// The plan's figures: streams, waits, modelled time and memory.
    fn report(&self, py: Python<'_>) -> PyResult<String> {
        briefly(py, || self.0.report().to_string())
    }

    /// Why a node has its stream, waits, slack and memory.
    fn explain(&self, py: Python<'_>, node: &str) -> PyResult<String> {
        briefly(py, || self.0.explain(node))?.or_raise(py)
    }

    /// What changed from this plan to `new`. It is empty if they mean the same.
    fn diff(&self, py: Python<'_>, new: &Self) -> PyResult<String> {
        let diff = briefly(py, || self.0.diff(&new.0))?;
        Ok(if diff.is_empty() { String::new() } else { diff.to_string() })
    }

    fn to_ron(&self) -> String {
        self.0.to_ron()
    }

    fn to_json(&self) -> String {
        self.0.to_json()
    }

    fn to_dot(&self) -> String {
        self.0.to_dot()
    }

    fn to_svg(&self, py: Python<'_>) -> PyResult<String> {
        briefly(py, || self.0.to_svg())?.or_raise(py)
    }

    fn to_html(&self, py: Python<'_>) -> PyResult<String> {
        briefly(py, || self.0.to_html())?.or_raise(py)
    }

    /// For notebooks, which show the `repr` of a plan that is too large to draw.
    fn _repr_svg_(&self, py: Python<'_>) -> PyResult<Option<String>> {
        briefly(py, || self.0.to_svg().ok())
    }

    fn __str__(&self) -> String {
        self.listing()
    }

    fn __repr__(&self) -> String {
        let (steps, streams) = (self.0.steps().len(), self.0.streams());
        format!("<Plan {:?}: steps={steps}, streams={streams}>", self.0.name())
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyAny>, (String,))> {
        Ok((py.get_type::<Self>().getattr("parse")?, (self.to_ron(),)))
    }
}

/// Proves a plan file, or compiles a graph file with the default options.
#[pyfunction]
pub fn check(py: Python<'_>, path: PathBuf) -> PyResult<Plan> {
    let open = move || Document::load(path)?.into_plan(&CompileOptions::new());
    wait(py, open)?.or_raise(py).map(Plan)
}

/// Refuses a name that no built-in operator has.
#[pyfunction]
pub fn check_operator(py: Python<'_>, name: &str) -> PyResult<()> {
    BuiltinOperator::named(name).or_raise(py).map(drop)
}

fn types<'py, 'a>(
    py: Python<'py>,
    tensors: impl Iterator<Item = (&'a str, PlanTensor<'a>)>,
) -> PyResult<Bound<'py, PyDict>> {
    let types = PyDict::new(py);
    for (name, tensor) in tensors {
        let size = |dim: &Dim| match dim.name() {
            Some(name) => name.into_py_any(py),
            None => dim.max().into_py_any(py),
        };
        let shape = tensor.shape().iter().map(size).collect::<PyResult<Vec<_>>>()?;
        types.set_item(name, (tensor.dtype().name(), PyTuple::new(py, shape)?))?;
    }
    Ok(types)
}

fn load_options(parameters: Option<&Bound<'_, PyDict>>, sort: bool) -> PyResult<LoadOptions> {
    let mut options = LoadOptions::new().sort(sort);
    for (name, value) in parameters.into_iter().flatten() {
        let name: String = name.extract()?;
        let value = if value.is_instance_of::<PyList>() || value.is_instance_of::<PyTuple>() {
            let items = value.try_iter()?.map(|item| single_value(&name, &item?));
            Value::List(items.collect::<PyResult<_>>()?)
        } else {
            single_value(&name, &value)?
        };
        options = options.set(&name, value);
    }
    Ok(options)
}

fn single_value(name: &str, value: &Bound<'_, PyAny>) -> PyResult<Value> {
    if value.is_instance_of::<PyBool>() {
        return value.extract().map(Value::Bool);
    }
    if value.is_instance_of::<PyString>() {
        return value.extract().map(Value::Text);
    }
    if let Ok(whole) = value.extract() {
        return Ok(Value::Int(whole));
    }
    match value.extract::<f64>() {
        Ok(real) if real.is_finite() => Ok(Value::Float(real)),
        Ok(_) => Err(PyValueError::new_err(format!("parameter `{name}` must be finite"))),
        Err(_) => Err(PyTypeError::new_err(format!(
            "parameter `{name}` must be a number, text, a bool or a flat list, not {value:?}"
        ))),
    }
}
