//! A plan's ports: the inputs, outputs and constants, which lie outside the arenas.

use std::sync::Arc;

use foldhash::HashMap;

use crate::{
    Dim, Error, Result,
    program::{Memory, Place, Program, TensorId},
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
    pub(super) ty: TensorType,
    pub(super) memory: Memory,
    pub(super) role: Role,
}

pub(super) enum Role {
    /// These serve host data that has to be uploaded.
    Input {
        staging: Arc<FreeList>,
        device: Arc<FreeList>,
    },
    Output(Arc<FreeList>),
    Constant(Arc<Block>),
}

#[derive(Default)]
pub(crate) struct Ports {
    pub all: Vec<Port>,
    /// Each graph output's name and position in `all`.
    pub outputs: Vec<(String, usize)>,
    pub(super) input_positions: HashMap<String, usize>,
    output_positions: HashMap<String, usize>,
    pub(super) dims: Vec<Dim>,
    pub(super) has_source: bool,
}

impl Ports {
    pub fn new(program: &Program, allocator: &Allocator, has_source: bool) -> Result<Self> {
        let mut ports = Self { dims: program.dims.clone(), has_source, ..Self::default() };
        let mut positions = vec![usize::MAX; program.tensors.len()];
        for (index, tensor) in program.tensors.iter().enumerate() {
            let free_list = |memory| FreeList::new(memory, tensor.ty.bytes());
            let role = match &tensor.place {
                Place::Arena(_) => continue,
                Place::Input => {
                    ports.input_positions.insert(tensor.name.clone(), ports.all.len());
                    Role::Input {
                        staging: free_list(Memory::Pinned),
                        device: free_list(Memory::Device),
                    }
                }
                Place::Output => Role::Output(free_list(tensor.memory)),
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
                memory: tensor.memory,
                role,
            });
        }
        for (name, tensor) in &program.outputs {
            ports.output_positions.insert(name.clone(), ports.outputs.len());
            ports.outputs.push((name.clone(), positions[tensor.index()]));
        }
        Ok(ports)
    }

    /// Frees the memory that waits to be used again.
    pub fn trim(&self) {
        for free_list in self.free_lists() {
            free_list.clear();
        }
    }

    pub fn spare_bytes(&self) -> u64 {
        self.free_lists().map(|free_list| free_list.spare_bytes()).sum()
    }

    fn free_lists(&self) -> impl Iterator<Item = &Arc<FreeList>> {
        let free_lists = self.all.iter().flat_map(|port| match &port.role {
            Role::Input { staging, device } => [Some(staging), Some(device)],
            Role::Output(free_list) => [Some(free_list), None],
            Role::Constant(_) => [None, None],
        });
        free_lists.flatten()
    }

    pub fn dim_position(&self, wanted: &str) -> Option<usize> {
        self.dims.iter().position(|dim| matches!(dim, Dim::Named { name, .. } if **name == *wanted))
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

pub(super) fn unknown<'a>(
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
