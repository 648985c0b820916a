//! The conditions, priorities and pinned streams of a random graph.

use fastrand::Rng;
use streamplan::{Backend, DType, Device, GraphBuilder, Inputs, NodeSpec};

use super::stateful::{self, name};

/// A Bool scalar of the graph.
#[derive(Clone, Copy, PartialEq)]
pub enum Flag {
    /// An input on the host, or on the GPU.
    Given(usize),
    /// A state that is true in every second iteration that runs.
    Odd,
    /// Whether a tensor's largest element is below a limit.
    Below(usize, i32),
}

impl Flag {
    pub fn name(self) -> String {
        match self {
            Self::Given(which) => format!("given{which}"),
            Self::Odd => "odd".to_owned(),
            Self::Below(tensor, limit) => format!("t{tensor}_below_{limit}"),
        }
    }

    pub fn is_true(self, iteration: u64, ran_before: usize, tensors: &[Vec<i32>]) -> bool {
        match self {
            Self::Given(which) => given(iteration, which),
            Self::Odd => ran_before % 2 == 1,
            Self::Below(tensor, limit) => tensors[tensor].iter().all(|&element| element < limit),
        }
    }
}

fn given(iteration: u64, which: usize) -> bool {
    Rng::with_seed(2 * iteration + which as u64).bool()
}

pub fn inputs(iteration: u64) -> Inputs {
    let flag = |which| [u8::from(given(iteration, which))];
    stateful::inputs(iteration).host("given0", &[], &flag(0)).host("given1", &[], &flag(1))
}

pub struct Conditions {
    /// The latest is last.
    flags: Vec<Flag>,
    has_priorities: bool,
    has_pins: bool,
}

impl Conditions {
    pub fn declare(graph: &mut GraphBuilder, rng: &mut Rng) -> Self {
        graph.input("given0", DType::Bool, [], Device::Cpu);
        graph.input("given1", DType::Bool, [], Device::Gpu);
        let (device, backend) =
            if rng.bool() { (Device::Cpu, Backend::Cpu) } else { (Device::Gpu, Backend::Gpu) };
        graph.state("odd", DType::Bool, [], device, "even");
        graph.node(NodeSpec::new("even", "not", backend).inputs(["odd"]));
        let mut flags = vec![Flag::Given(0), Flag::Given(1), Flag::Odd];
        rng.shuffle(&mut flags);
        Self { flags, has_priorities: rng.u8(..3) == 0, has_pins: rng.u8(..5) == 0 }
    }

    /// A condition for the node that makes tensor `id`, or none. Runs of nodes often share one.
    pub fn pick(
        &mut self,
        graph: &mut GraphBuilder,
        rng: &mut Rng,
        id: usize,
        backend: Backend,
    ) -> Option<Flag> {
        match rng.u8(..8) {
            0..3 => return None,
            3 => rng.shuffle(&mut self.flags),
            4 => {
                let (tensor, limit) =
                    (rng.usize(..id), [10, 3500, 150_000, 1 << 28][rng.usize(..4)]);
                let flag = Flag::Below(tensor, limit);
                if !self.flags.contains(&flag) {
                    let backend = if backend == Backend::Cpu { backend } else { Backend::Gpu };
                    let most = format!("{}.most", flag.name());
                    graph.node(NodeSpec::new(&most, "max", backend).inputs([name(tensor)]));
                    let test = NodeSpec::new(flag.name(), "less", backend).inputs([most]);
                    graph.node(test.param("scalar", limit).keep());
                    self.flags.push(flag);
                }
            }
            _ => {}
        }
        self.flags.last().copied()
    }

    pub fn place(&self, mut node: NodeSpec, rng: &mut Rng, backend: Backend) -> NodeSpec {
        if self.has_priorities && rng.bool() {
            node = node.priority(rng.i32(-2..3));
        }
        if self.has_pins && backend != Backend::Cpu && rng.bool() {
            node = node.stream(rng.u32(..2));
        }
        node
    }
}
