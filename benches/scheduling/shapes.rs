//! Graphs of any size that stress different parts of the compiler.

use std::fmt::Write;

use fastrand::Rng;

/// Where parents are drawn at random, a node has one to three.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    Chain,
    /// 1,000 independent chains, interleaved in the file.
    Chains,
    FanOut,
    FanJoinFan,
    /// A binary tree that spreads from its root.
    Tree,
    /// A binary tree that gathers to its root.
    Reduction,
    /// Rows of 300, each node reading its neighbours above and to the left.
    Grid,
    /// Layers of 32, with parents in the layer before.
    Layers,
    /// Layers of 1,000.
    WideLayers,
    /// Parents among the 200 nodes before.
    Window,
    /// Parents among all the nodes before.
    Random,
    /// As `Window`, with a quarter of the nodes on the host.
    HostAndDevice,
    /// As `Window`, with the built-in `relu` and `add`.
    Builtins,
}

impl Shape {
    pub const ALL: [Self; 13] = [
        Self::Chain,
        Self::Chains,
        Self::FanOut,
        Self::FanJoinFan,
        Self::Tree,
        Self::Reduction,
        Self::Grid,
        Self::Layers,
        Self::WideLayers,
        Self::Window,
        Self::Random,
        Self::HostAndDevice,
        Self::Builtins,
    ];

    /// The graph file. Each external node writes a temporary of random size, at a random cost.
    pub fn text(self, nodes: usize) -> String {
        let mut rng = Rng::with_seed(1);
        let mut text = String::from("Graph(name: \"scale\", nodes: [\n");
        for node in 0..nodes {
            let parents = self.parents(node, nodes, &mut rng);
            let fields = self.fields(node, &parents, &mut rng);
            writeln!(text, "(name: \"n{node}\", {fields}, keep: true),").unwrap();
        }
        text + "])\n"
    }

    fn fields(self, node: usize, parents: &[usize], rng: &mut Rng) -> String {
        let names =
            |nodes: &[usize]| -> Vec<String> { nodes.iter().map(|at| format!("n{at}")).collect() };
        if self == Self::Builtins && !parents.is_empty() {
            let (op, arity) = if parents.len() == 1 { ("relu", 1) } else { ("add", 2) };
            return format!("op: \"{op}\", backend: Gpu, inputs: {:?}", names(&parents[..arity]));
        }
        let (size, cost) = (64 << rng.u32(..8), rng.u32(1..=20));
        let on_host = self == Self::HostAndDevice && rng.u32(..4) == 0;
        let backend = if on_host { "Cpu" } else { "Gpu" };
        format!(
            "op: \"ext.op\", backend: {backend}, inputs: {:?}, outputs: [(name: \"n{node}\", \
             dtype: F32, shape: [{size}])], cost_us: {cost}",
            names(parents)
        )
    }

    fn parents(self, node: usize, nodes: usize, rng: &mut Rng) -> Vec<usize> {
        if node == 0 {
            return Vec::new();
        }
        let join = nodes / 2;
        match self {
            Self::Chain => vec![node - 1],
            Self::Chains => node.checked_sub(1000).into_iter().collect(),
            Self::FanJoinFan if node == join => (1..join).collect(),
            Self::FanJoinFan if node > join => vec![join],
            Self::FanOut | Self::FanJoinFan => vec![0],
            Self::Tree => vec![(node - 1) / 2],
            Self::Reduction if node <= join => Vec::new(),
            Self::Reduction => vec![2 * (node - join) - 2, 2 * (node - join) - 1],
            Self::Grid => {
                let left = (!node.is_multiple_of(300)).then(|| node - 1);
                node.checked_sub(300).into_iter().chain(left).collect()
            }
            Self::Layers => in_layer_before(node, 32, rng),
            Self::WideLayers => in_layer_before(node, 1000, rng),
            Self::Window | Self::HostAndDevice | Self::Builtins => {
                draw(node.saturating_sub(200), node, rng)
            }
            Self::Random => draw(0, node, rng),
        }
    }
}

fn in_layer_before(node: usize, width: usize, rng: &mut Rng) -> Vec<usize> {
    let own_start = node - node % width;
    if own_start == 0 { Vec::new() } else { draw(own_start - width, own_start, rng) }
}

fn draw(start: usize, end: usize, rng: &mut Rng) -> Vec<usize> {
    (0..rng.u32(1..=3)).map(|_| start + rng.usize(..end - start)).collect()
}
