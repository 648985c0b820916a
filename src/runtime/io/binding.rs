//! Finds the memory of one iteration's ports: checks what the caller gives, and allocates the rest.

use std::sync::Arc;

use super::{
    inputs::{Destination, Given, Inputs},
    ports::{Port, Ports, Role, UploadRoute, stands_for, unknown},
};
use crate::{
    DType, Dim, Error, Result,
    ops::BATCH,
    program::{ALIGNMENT, Memory},
    runtime::{
        memory::{self, Allocator, Block, Gpu, Region, dense_bytes},
        messages::{bad_input, listed},
    },
};

const MISALIGNED: &str = "its address is not aligned to its elements, or to those of its views";

/// The memory of one iteration's ports.
#[derive(Default)]
pub(crate) struct Binding {
    pub dims: Vec<usize>,
    /// For each port.
    pub places: Vec<PortMemory>,
    pub uploads: Vec<Upload>,
}

impl Binding {
    pub fn blocks(&self) -> impl Iterator<Item = &Arc<Block>> {
        self.places.iter().filter_map(|place| place.block.as_ref())
    }
}

#[derive(Clone)]
pub(crate) struct PortMemory {
    pub address: u64,
    /// `None` for memory of the caller's own.
    block: Option<Arc<Block>>,
}

impl PortMemory {
    fn whole(block: Arc<Block>) -> Self {
        Self { address: block.address, block: Some(block) }
    }

    fn raw(address: u64) -> Self {
        Self { address, block: None }
    }
}

/// A copy to the device, from pinned memory or from another context.
pub(crate) struct Upload {
    /// If `from` is staging memory, which further inputs of this route share.
    route: Option<Arc<UploadRoute>>,
    pub from: Arc<Block>,
    /// An address in `from`.
    pub source: u64,
    pub to: Arc<Block>,
    pub bytes: usize,
}

impl Ports {
    /// The blocks of an iteration that are in its own context, and are not constants.
    pub fn varying_blocks<'a>(
        &'a self,
        binding: &'a Binding,
    ) -> impl Iterator<Item = &'a Arc<Block>> {
        let places = self.all.iter().zip(&binding.places);
        let varying = places.filter(|(port, _)| !matches!(port.role, Role::Constant(_)));
        let sources = binding.uploads.iter().map(|upload| &upload.from);
        let pinned = sources.filter(|block| block.memory != Memory::Device);
        varying.filter_map(|(_, place)| place.block.as_ref()).chain(pinned)
    }

    /// The graph's outputs, at the dimensions that the iteration ended with.
    pub fn results(&self, binding: &Binding) -> Vec<Option<Region>> {
        (0..self.outputs.len()).map(|output| self.result(binding, output)).collect()
    }

    /// `None` for one that is in the caller's own buffer.
    pub fn result(&self, binding: &Binding, output: usize) -> Option<Region> {
        let position = self.outputs[output].1;
        let (port, PortMemory { address, block }) =
            (&self.all[position], &binding.places[position]);
        let shape = self.shape(port, &binding.dims);
        Some(Region { block: block.clone()?, address: *address, dtype: port.ty.dtype, shape })
    }

    pub fn bind(&self, inputs: &Inputs, allocator: &Allocator) -> Result<Binding> {
        let mut dims = vec![None; self.dims.len()];
        for (name, value) in &inputs.dims {
            self.set_dim(&mut dims, name, *value)?;
        }
        let mut places = vec![None; self.all.len()];
        let mut uploads = Vec::new();
        for (name, given) in &inputs.tensors {
            let in_input =
                |cause: Error| Error::new(cause.kind(), format!("input `{name}`")).caused_by(cause);
            if let Given::Refused(cause) = given {
                return Err(Error::new(cause.kind(), format!("`{name}`")).caused_by(cause));
            }
            let position = self.input_position(name)?;
            let place =
                self.bind_input(&self.all[position], given, &mut dims, &mut uploads, allocator);
            if places[position].replace(place.map_err(in_input)?).is_some() {
                return Err(bad_input(format!("input `{name}` is given twice")));
            }
        }
        let missing = self.inputs().filter(|&(position, _)| places[position].is_none());
        if let Some(list) =
            listed(missing.map(|(_, port)| format!("`{}` ({})", port.name, port.ty)))
        {
            return Err(bad_input(format!("no value is given for input {list}")));
        }
        let dims: Vec<usize> = dims
            .iter()
            .zip(&self.dims)
            .map(|(set, dim)| set.unwrap_or(dim.max() as usize))
            .collect();
        for (name, destination) in &inputs.destinations {
            let position = self.outputs[self.output_position(name)?].1;
            (self.check_destination(&self.all[position], destination, &dims, allocator))
                .map_err(|cause| bad_input(format!("output `{name}`")).caused_by(cause))?;
            if places[position].replace(PortMemory::raw(destination.address)).is_some() {
                return Err(bad_input(format!("output `{name}` is given two buffers")));
            }
        }
        let mut all_places = Vec::with_capacity(places.len());
        for (given, port) in places.into_iter().zip(&self.all) {
            all_places.push(match (given, &port.role) {
                (Some(place), _) => place,
                (None, Role::Constant(block)) => PortMemory::whole(block.clone()),
                (None, Role::Output(free_list)) => PortMemory::whole(free_list.take(allocator)?),
                (None, Role::Input { .. }) => unreachable!("a missing input has been refused"),
            });
        }
        Ok(Binding { dims, places: all_places, uploads })
    }

    fn set_dim(&self, dims: &mut [Option<usize>], name: &str, value: usize) -> Result<()> {
        let position = self.dim_position(name).ok_or_else(|| {
            let names: Vec<String> = self.dims.iter().map(Dim::to_string).collect();
            unknown("dimension", name, names.iter().map(String::as_str))
        })?;
        let max = self.dims[position].max();
        let problem = match dims[position].replace(value) {
            _ if self.has_source && name == BATCH => "is set by the source".to_owned(),
            _ if value as u64 > max => format!("is {value}, above its bound of {max}"),
            Some(earlier) if earlier != value => {
                format!("is {value} here, and {earlier} elsewhere")
            }
            _ => return Ok(()),
        };
        Err(bad_input(format!("dimension `{name}` {problem}")))
    }

    fn bind_input(
        &self,
        port: &Port,
        given: &Given,
        dims: &mut [Option<usize>],
        uploads: &mut Vec<Upload>,
        allocator: &Allocator,
    ) -> Result<PortMemory> {
        let (address, dtype, shape, block) = match given {
            Given::Held(held) => (held.address, held.dtype, &held.shape, Some(&held.block)),
            Given::Raw { address, dtype, shape } => (*address, *dtype, shape, None),
            Given::Refused(cause) => return Err(cause.clone()),
        };
        let fits = |(dim, &size): (&Dim, &usize)| match *dim {
            Dim::Fixed(fixed) => fixed == size as u64,
            _ => true,
        };
        if !stands_for(dtype, port.ty.dtype)
            || shape.len() != port.ty.shape.len()
            || !port.ty.shape.iter().zip(shape).all(fits)
        {
            return Err(bad_input(format!("the plan takes {}, not {dtype}{shape:?}", port.ty)));
        }
        for (dim, &size) in port.ty.shape.iter().zip(shape) {
            if let Dim::Named { name, .. } = dim {
                self.set_dim(dims, name, size)?;
            }
        }
        let wanted_on_gpu = allocator.gpu.as_ref().filter(|_| port.memory == Memory::Device);
        let Some(block) = block else {
            check_raw(port, address, allocator)?;
            return Ok(PortMemory::raw(address));
        };
        let as_it_is = PortMemory { address, block: Some(block.clone()) };
        let bytes = dense_bytes(dtype, shape).unwrap_or(0);
        let context = |gpu: &Arc<Gpu>| gpu.context.raw();
        let is_in_context = block.gpu().map(context) == wanted_on_gpu.map(context);
        if block.memory == Memory::Device && wanted_on_gpu.is_none() {
            return Err(bad_input("it is on a GPU, and is needed on the host"));
        }
        if block.memory == Memory::Device && is_in_context {
            if !address.is_multiple_of(port.alignment) {
                return Err(bad_input(MISALIGNED));
            }
            return Ok(as_it_is);
        }

        if let (DType::Bool, Given::Held(held)) = (port.ty.dtype, given)
            && block.memory != Memory::Device
            && let Some(flags) = as_zeros_and_ones(held, bytes)?
        {
            return self.bind_input(port, &Given::Held(flags), dims, uploads, allocator);
        }
        if wanted_on_gpu.is_some() {
            let &Role::Input { ref route, offset } = &port.role else {
                unreachable!("only an input is given a value");
            };
            if block.memory != Memory::Device {
                block.synchronize()?;
            }
            // Small inputs are quicker to stage, and upload together.
            if block.memory == Memory::Device || (is_in_context && bytes as u64 > ALIGNMENT) {
                let (from, to) = (block.clone(), route.device.take(allocator)?);
                uploads.push(Upload { route: None, from, source: address, to: to.clone(), bytes });
                return Ok(PortMemory::whole(to));
            }
            let upload = upload_by(route, uploads, allocator)?;
            // SAFETY: the block is this iteration's, and has room here for the shape's bound.
            unsafe { memory::copy(upload.from.address + offset, address, bytes) };
            upload.bytes = upload.bytes.max(offset as usize + bytes);
            return Ok(PortMemory {
                address: upload.to.address + offset,
                block: Some(upload.to.clone()),
            });
        }
        // Pinned memory is copied, since it brings the streams and events of its own context. So
        // is memory that a view could not read.
        if block.gpu().is_some() || !address.is_multiple_of(port.alignment) {
            block.synchronize()?;
            let plain = Block::new(Allocator::default().allocate(Memory::Host, bytes as u64)?);
            // SAFETY: the new block has this length.
            unsafe { memory::copy(plain.address, address, bytes) };
            return Ok(PortMemory::whole(plain));
        }
        Ok(as_it_is)
    }

    fn check_destination(
        &self,
        port: &Port,
        destination: &Destination,
        dims: &[usize],
        allocator: &Allocator,
    ) -> Result<()> {
        let Destination { address, bytes, dtype } = *destination;
        if !matches!(port.role, Role::Output(_)) {
            return Err(bad_input("no step writes it"));
        }
        check_raw(port, address, allocator)?;
        let shape = self.shape(port, dims);
        if !stands_for(dtype, port.ty.dtype)
            || dense_bytes(dtype, &shape).is_none_or(|needed| needed > bytes)
        {
            let (wanted, room) = (port.ty.dtype, bytes / dtype.size());
            return Err(bad_input(format!("{wanted}{shape:?} does not fit in {room} of {dtype}")));
        }
        Ok(())
    }
}

/// The iteration's upload by this route, which is added if it has none yet.
fn upload_by<'a>(
    route: &Arc<UploadRoute>,
    uploads: &'a mut Vec<Upload>,
    allocator: &Allocator,
) -> Result<&'a mut Upload> {
    let known =
        uploads.iter().position(|it| it.route.as_ref().is_some_and(|it| Arc::ptr_eq(it, route)));
    let position = known.unwrap_or(uploads.len());
    if known.is_none() {
        let (from, to) = (route.staging.take(allocator)?, route.device.take(allocator)?);
        uploads.push(Upload {
            route: Some(route.clone()),
            source: from.address,
            from,
            to,
            bytes: 0,
        });
    }
    Ok(&mut uploads[position])
}

/// Operators rely on a Bool being 0 or 1. Gives a copy of host bytes if any is neither.
pub(super) fn as_zeros_and_ones(held: &Region, bytes: usize) -> Result<Option<Region>> {
    if bytes == 0 {
        return Ok(None);
    }
    held.block.synchronize()?;
    // SAFETY: host memory of this length, which `held` keeps alive and nothing writes any more.
    let given = unsafe { std::slice::from_raw_parts(held.address as *const u8, bytes) };
    if given.iter().fold(0, |all, byte| all | byte) <= 1 {
        return Ok(None);
    }
    let flags: Vec<u8> = given.iter().map(|&byte| u8::from(byte != 0)).collect();
    Region::copied(DType::Bool, &held.shape, &flags).map(Some)
}

fn check_raw(port: &Port, address: u64, allocator: &Allocator) -> Result<()> {
    let problem = match port.memory {
        _ if allocator.gpu.is_none() => "a device buffer was given, and the runtime is on the CPU",
        Memory::Device if address.is_multiple_of(port.alignment) => return Ok(()),
        Memory::Device => MISALIGNED,
        Memory::Pinned | Memory::Host => {
            "a device buffer was given, and the plan has it on the host"
        }
    };
    Err(bad_input(problem))
}
