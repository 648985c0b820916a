//! A plan's ports: the inputs, outputs and constants, which an iteration is given addresses for.

use std::sync::Arc;

use foldhash::HashMap;

use crate::{
    DType, Dim, Error, Result,
    program::{ALIGNMENT, Memory, Place, Program, Tensor, TensorId},
    runtime::{
        memory::{Allocator, Block, FreeList},
        messages::{bad_input, listed},
    },
    suggest::did_you_mean,
    tensor::TensorType,
};

/// A tensor outside the arenas.
pub(crate) struct Port {
    pub tensor: TensorId,
    pub(super) name: String,
    /// As the caller sees it, which for an output may be through a view.
    pub(super) ty: TensorType,
    pub(super) alignment: u64,
    pub(super) memory: Memory,
    pub(super) role: Role,
}

pub(super) enum Role {
    /// Where host data goes that has to be uploaded.
    Input {
        route: Arc<UploadRoute>,
        offset: u64,
    },
    Output(Arc<FreeList>),
    Constant(Arc<Block>),
}

/// The memory for one upload. Small inputs, such as scalars, all share one.
pub(super) struct UploadRoute {
    pub staging: Arc<FreeList>,
    pub device: Arc<FreeList>,
}

impl UploadRoute {
    /// For an input on the host, the staging is only for the caller to fill.
    fn new(input: Memory, bytes: u64) -> Arc<Self> {
        let staged_in = if input == Memory::Device { Memory::Pinned } else { Memory::Host };
        let (staging, device) =
            (FreeList::new(staged_in, bytes), FreeList::new(Memory::Device, bytes));
        Arc::new(Self { staging, device })
    }
}

#[derive(Default)]
pub(crate) struct Ports {
    pub all: Vec<Port>,
    /// Each graph output's name and position in `all`.
    pub outputs: Vec<(String, usize)>,
    input_positions: HashMap<String, usize>,
    output_positions: HashMap<String, usize>,
    pub(super) dims: Vec<Dim>,
    pub(super) has_source: bool,
    /// Each once.
    free_lists: Vec<Arc<FreeList>>,
}

impl Ports {
    pub fn new(program: &Program, allocator: &Allocator, has_source: bool) -> Result<Self> {
        let mut ports = Self { dims: program.dims.clone(), has_source, ..Self::default() };
        let mut positions = vec![usize::MAX; program.tensors.len()];
        let alignments = alignments(program);
        let is_small = |tensor: &Tensor| {
            tensor.place == Place::Input
                && tensor.memory == Memory::Device
                && tensor.ty.bytes() <= ALIGNMENT
        };
        let small_inputs = program.tensors.iter().filter(|tensor| is_small(tensor)).count() as u64;
        let shared_route = ports.add_route(Memory::Device, small_inputs * ALIGNMENT);
        let mut shared_bytes = 0;
        for (index, tensor) in program.tensors.iter().enumerate() {
            let role = match &tensor.place {
                Place::Arena(_) | Place::Alias(_) | Place::Weight(_) | Place::State { .. } => {
                    continue;
                }
                Place::Input => {
                    ports.input_positions.insert(tensor.name.clone(), ports.all.len());
                    if is_small(tensor) {
                        shared_bytes += ALIGNMENT;
                        Role::Input {
                            route: shared_route.clone(),
                            offset: shared_bytes - ALIGNMENT,
                        }
                    } else {
                        Role::Input {
                            route: ports.add_route(tensor.memory, tensor.ty.bytes()),
                            offset: 0,
                        }
                    }
                }
                Place::Output => {
                    let alignment = program.stated_alignment(TensorId::new(index)).unwrap_or(1);
                    let free_list = FreeList::aligned(tensor.memory, tensor.ty.bytes(), alignment);
                    ports.free_lists.push(free_list.clone());
                    Role::Output(free_list)
                }
                Place::Constant(data) => {
                    Role::Constant(Block::new(allocator.filled(tensor.memory, data)?))
                }
            };
            positions[index] = ports.all.len();
            let (name, ty) = (tensor.name.clone(), tensor.ty.clone());
            ports.all.push(Port {
                tensor: TensorId::new(index),
                name,
                ty,
                alignment: alignments[index],
                memory: tensor.memory,
                role,
            });
        }
        for (name, tensor) in &program.outputs {
            ports.output_positions.insert(name.clone(), ports.outputs.len());
            let position = positions[program.root(*tensor).index()];
            ports.all[position].ty = program[*tensor].ty.clone();
            ports.outputs.push((name.clone(), position));
        }
        Ok(ports)
    }

    fn add_route(&mut self, input: Memory, bytes: u64) -> Arc<UploadRoute> {
        let route = UploadRoute::new(input, bytes);
        self.free_lists.extend([route.staging.clone(), route.device.clone()]);
        route
    }

    /// Frees the memory that waits to be used again.
    pub fn trim(&self) {
        for free_list in &self.free_lists {
            free_list.clear();
        }
    }

    pub fn spare_bytes(&self) -> u64 {
        self.free_lists.iter().map(|free_list| free_list.spare_bytes()).sum()
    }

    pub fn dim_position(&self, wanted: &str) -> Option<usize> {
        self.dims.iter().position(|dim| matches!(dim, Dim::Named { name, .. } if **name == *wanted))
    }

    pub(super) fn input_position(&self, name: &str) -> Result<usize> {
        let names = self.inputs().map(|(_, port)| port.name.as_str());
        self.input_positions.get(name).copied().ok_or_else(|| unknown("input", name, names))
    }

    pub fn output_position(&self, name: &str) -> Result<usize> {
        let names = self.outputs.iter().map(|(name, _)| name.as_str());
        self.output_positions.get(name).copied().ok_or_else(|| unknown("output", name, names))
    }

    pub(super) fn inputs(&self) -> impl Iterator<Item = (usize, &Port)> + Clone {
        self.all.iter().enumerate().filter(|(_, port)| matches!(port.role, Role::Input { .. }))
    }

    pub(super) fn shape(&self, port: &Port, dims: &[usize]) -> Vec<usize> {
        let size = |dim: &Dim| match dim.name().and_then(|name| self.dim_position(name)) {
            Some(position) => dims[position],
            None => dim.max() as usize,
        };
        port.ty.shape.iter().map(size).collect()
    }
}

/// For each tensor, what its address must be a multiple of: its views may have wider elements.
pub(crate) fn alignments(program: &Program) -> Vec<u64> {
    let mut alignments = vec![1; program.tensors.len()];
    for id in program.tensor_ids() {
        let alignment = &mut alignments[program.root(id).index()];
        *alignment = (program[id].ty.dtype.size() as u64).max(*alignment);
    }
    alignments
}

/// Whether `shape` has the fixed sizes of `declared`, and keeps to its bounds.
pub(super) fn fits(shape: &[usize], declared: &[Dim]) -> bool {
    let size_fits = |(&size, dim): (&usize, &Dim)| match *dim {
        Dim::Fixed(fixed) => size as u64 == fixed,
        _ => size as u64 <= dim.max(),
    };
    shape.len() == declared.len() && shape.iter().zip(declared).all(size_fits)
}

/// Rust has no element type for Bool but `u8`.
pub(crate) fn stands_for(given: DType, wanted: DType) -> bool {
    given == wanted || (given, wanted) == (DType::U8, DType::Bool)
}

pub(crate) fn unknown<'a>(
    kind: &str,
    name: &str,
    names: impl Iterator<Item = &'a str> + Clone,
) -> Error {
    let mut hint = did_you_mean(name, names.clone());
    if hint.is_empty() {
        let known = listed(names.map(|name| format!("`{name}`")));
        hint = format!("; it has {}", known.as_deref().unwrap_or("none"));
    }
    bad_input(format!("the plan has no {kind} `{name}`{hint}"))
}
