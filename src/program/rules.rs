//! Rules that hold for a graph and a plan alike. The front end and the checker both call these,
//! and differ only in how they point at the fault.
//!
//! An operator's own rules are in `Instance::new`, and a kernel's in `UserKernel`.

use super::{Backend, Fault, Step, Tensor, TensorId};
use crate::{
    limits,
    ops::{BATCH, Builtin},
    tensor::{DType, TensorType},
};

/// Named dimensions in a graph, with the source's.
pub(crate) const MAX_DIMS: usize = 256;
/// Microseconds in one step, so that sums of costs stay finite.
pub(crate) const MAX_COST_US: f64 = 1e15;
/// Bytes in all tensors together, so that sums of sizes cannot overflow.
pub(crate) const MAX_TOTAL_BYTES: u64 = 1 << 56;
/// Priorities lie this far to either side of 0. A GPU has about six levels.
const MAX_PRIORITY: i64 = 9;
/// A huge page.
const MAX_ALIGNMENT: u64 = 1 << 21;
/// Bytes in all constants together, so that their plan stays within the limit on files.
pub(crate) const MAX_CONSTANT_BYTES: u64 = limits::FILE_BYTES / 2;

pub(crate) fn alignment(bytes: u64) -> Result<(), Fault> {
    if !bytes.is_power_of_two() || bytes > MAX_ALIGNMENT {
        let message =
            format!("an alignment must be a power of two from 1 to {MAX_ALIGNMENT}, not {bytes}");
        return Fault::at("alignment", message);
    }
    Ok(())
}

pub(crate) fn dimension(name: &str, max: u64) -> Result<(), Fault> {
    if name.starts_with("<=") {
        return Fault::at("name", "a dimension's name cannot start with `<=`");
    }
    if !(1..=limits::TENSOR_BYTES).contains(&max) {
        return Fault::at("max", format!("`max` must be from 1 to {}", limits::TENSOR_BYTES));
    }
    Ok(())
}

pub(crate) fn cost(cost_us: f64) -> Result<(), Fault> {
    if !(0.0..=MAX_COST_US).contains(&cost_us) {
        return Fault::at(
            "cost_us",
            format!("`cost_us` must be a number from 0 to {MAX_COST_US:e}"),
        );
    }
    Ok(())
}

pub(crate) fn priority(priority: i64) -> Result<(), Fault> {
    if !(-MAX_PRIORITY..=MAX_PRIORITY).contains(&priority) {
        let message = format!("`priority` must be from -{MAX_PRIORITY} to {MAX_PRIORITY}");
        return Fault::at("priority", message);
    }
    Ok(())
}

pub(crate) fn pinned(stream: u32, backend: Backend) -> Result<(), Fault> {
    if backend == Backend::Cpu {
        return Fault::at("stream", "a node with backend `Cpu` has no stream");
    }
    if stream as usize >= limits::STREAMS {
        return Fault::at("stream", format!("`stream` must be below {}", limits::STREAMS));
    }
    Ok(())
}

pub(crate) fn condition(when: &Tensor) -> Result<(), Fault> {
    if when.ty.dtype != DType::Bool || !when.ty.shape.is_empty() {
        let message = format!("`when` needs a Bool scalar, and `{}` is {}", when.name, when.ty);
        return Fault::at("when", message);
    }
    Ok(())
}

pub(crate) fn skippable(step: &Step) -> Result<(), Fault> {
    if step.is_source() {
        return Fault::at("when", "the source runs in every iteration, so it takes no `when`");
    }
    Ok(())
}

pub(crate) fn otherwise(output: &Tensor, other: &Tensor) -> Result<(), String> {
    let (name, ty) = (&output.name, &output.ty);
    if *ty != other.ty {
        return Err(format!("`{name}` is {ty}, but `{}` is {}", other.name, other.ty));
    }
    written_when_skipped(output).map_err(|fault| fault.message)
}

/// For an output that is read while its step is skipped.
pub(crate) fn written_when_skipped(output: &Tensor) -> Result<(), Fault> {
    if output.ty.is_ragged() {
        let message = format!(
            "`{}` has samples of different sizes, so it has no value while its node is skipped: \
             resize or crop them first, or give its readers the same `when`",
            output.name
        );
        return Fault::at("when", message);
    }
    Ok(())
}

pub(crate) fn constants(total_bytes: u64) -> Result<(), Fault> {
    if total_bytes > MAX_CONSTANT_BYTES {
        let limit = bytesize::ByteSize(MAX_CONSTANT_BYTES);
        return Fault::at("name", format!("constants pass the limit of {limit}"));
    }
    Ok(())
}

pub(crate) fn builtin_backend(builtin: &Builtin, backend: Backend) -> Result<(), Fault> {
    if backend == Backend::Mixed || (backend == Backend::Gpu && builtin.host_only) {
        return Fault::at("backend", format!("`{}` does not run on `{backend:?}`", builtin.name));
    }
    Ok(())
}

pub(crate) fn kernel_backend(backend: Backend) -> Result<(), Fault> {
    if backend != Backend::Gpu {
        return Fault::at("backend", "a node with a `kernel` needs backend `Gpu`");
    }
    Ok(())
}

/// The source sets `batch` as it runs. Any other step that uses it must have an input of that
/// dimension. It then follows the input's writer, and so by induction follows the source.
pub(crate) fn follows_source(
    step: &Step,
    has_batch: impl Fn(&TensorId) -> bool,
) -> Result<(), Fault> {
    let in_launch = step.kernel().is_some_and(|it| it.dims().any(|dim| dim.name() == Some(BATCH)));
    let uses_batch = in_launch || step.outputs.iter().any(&has_batch);
    if uses_batch && !step.is_source() && !step.inputs.iter().any(&has_batch) {
        let name = &step.name;
        return Fault::at(
            "name",
            format!("`{name}` uses `{BATCH}`, but has no input with that dimension"),
        );
    }
    Ok(())
}

/// Whether `part`, from `offset` on, lies within `whole` at every value of the named dimensions.
/// Their bounds are not enough, since a caller's buffer has only this iteration's bytes.
pub(crate) fn always_fits(part: &TensorType, offset: u64, whole: &TensorType) -> bool {
    let count = |ty: &TensorType, dim| ty.shape.iter().filter(|&it| it == dim).count();
    let mut named = whole.shape.iter().filter(|dim| dim.name().is_some());
    let shrinks_with_it = named
        .all(|dim| offset == 0 && (part.bytes() == 0 || count(part, dim) >= count(whole, dim)));
    shrinks_with_it && offset.saturating_add(part.bytes()) <= whole.bytes()
}

/// `alias` lies `offset` bytes into `of`, and so `from_root` bytes into memory that is aligned.
pub(crate) fn alias(
    alias: &TensorType,
    of: &TensorType,
    offset: u64,
    from_root: u64,
) -> Result<(), String> {
    if alias.is_ragged() || of.is_ragged() {
        return Err("samples of different sizes cannot share their bytes".to_owned());
    }
    let (bytes, room) = (alias.bytes(), of.bytes());
    if offset.saturating_add(bytes) > room {
        return Err(format!(
            "{bytes} bytes at offset {offset} do not fit in {of}, which has {room}"
        ));
    }
    if !always_fits(alias, offset, of) {
        return Err(format!(
            "{alias} at offset {offset} does not fit in {of} at each of its sizes"
        ));
    }
    if !from_root.is_multiple_of(alias.dtype.size() as u64) {
        return Err(format!(
            "{} cannot start at byte {from_root}, which is not aligned",
            alias.dtype
        ));
    }
    Ok(())
}
