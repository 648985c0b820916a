//! Checks that nodes stand in topological order, or puts them in it.

use petgraph::{
    algo::kosaraju_scc,
    graph::{DiGraph, EdgeReference, NodeIndex},
    visit::{DfsPostOrder, EdgeRef},
};

use super::{
    symbols::{self, Mention, Origin, Symbols, at_node},
    syntax::GraphFile,
};
use crate::text::{At, Diagnostic, Diagnostics};

/// An edge leads from a node to one that it needs, and carries the mention's position.
type Needs = DiGraph<(), u32>;

/// How many nodes of a cycle are named, and how many of its mentions are shown.
const CYCLE_NAMES: usize = 12;
const CYCLE_LINES: usize = 5;

/// Reports unknown names and cycles, and forward references unless `sort` allows them. Returns the
/// nodes in an order that keeps the file's wherever it can.
pub(super) fn resolve(
    graph: &GraphFile,
    symbols: &Symbols,
    sort: bool,
    errors: &Diagnostics,
) -> Vec<usize> {
    let needs = link(graph, symbols, errors);
    let is_forward = |edge: &EdgeReference<u32>| edge.target() >= edge.source();
    if !needs.edge_references().any(|edge| is_forward(&edge)) {
        return (0..graph.nodes.len()).collect();
    }
    let components = kosaraju_scc(&needs);
    let mut component_of = vec![0; needs.node_count()];
    for (number, members) in components.iter().enumerate() {
        for member in members {
            component_of[member.index()] = number;
        }
    }
    let mut reported = vec![false; components.len()];
    for edge in needs.edge_references().filter(is_forward) {
        let component = component_of[edge.source().index()];
        if component != component_of[edge.target().index()] {
            if !sort {
                errors.report(|| forward_reference(graph, edge));
            }
        } else if !std::mem::replace(&mut reported[component], true) {
            errors.report(|| cycle(graph, &shortest_cycle(&needs, edge, &component_of)));
        }
    }
    let mut walk = DfsPostOrder::empty(&needs);
    let mut order = Vec::with_capacity(needs.node_count());
    for start in needs.node_indices() {
        walk.move_to(start);
        order.extend(std::iter::from_fn(|| walk.next(&needs)).map(NodeIndex::index));
    }
    order
}

fn link(graph: &GraphFile, symbols: &Symbols, errors: &Diagnostics) -> Needs {
    let mut needs = Needs::with_capacity(graph.nodes.len(), graph.nodes.len());
    for _ in &graph.nodes {
        needs.add_node(());
    }
    for (index, node) in graph.nodes.iter().enumerate() {
        for (position, (mention, name)) in (0..).zip(symbols::mentions(node)) {
            let at = || mention.at(index);
            let needed = match mention {
                Mention::After(_) => (symbols.node(name))
                    .or_else(|| errors.refuse(|| symbols.unknown_node(at(), name, index))),
                _ => match symbols.tensor(name).map(|tensor| symbols.origin(tensor)) {
                    Some(Origin::Node(writer, _)) => Some(writer),
                    Some(_) => None,
                    None => errors.refuse(|| symbols.unknown_tensor(at(), name, index)),
                },
            };
            if let Some(needed) = needed {
                needs.add_edge(NodeIndex::new(index), NodeIndex::new(needed), position);
            }
        }
    }
    needs
}

/// The place and the name of the mention behind an edge.
fn mention<'a>(graph: &'a GraphFile, edge: EdgeReference<u32>) -> (At<'static>, &'a str) {
    let node = edge.source().index();
    let mention = symbols::mentions(&graph.nodes[node]).nth(*edge.weight() as usize);
    mention.map_or((at_node(node), ""), |(mention, name)| (mention.at(node), name))
}

fn forward_reference(graph: &GraphFile, edge: EdgeReference<u32>) -> Diagnostic<'static> {
    let (at, name) = mention(graph, edge);
    let (user, needed) = (edge.source().index(), edge.target().index());
    let (user_name, needed_name) = (&graph.nodes[user].name, &graph.nodes[needed].name);
    Diagnostic::new(at, format!("`{name}` is used before it is defined"))
        .label("used here")
        .also(at_node(needed).field("name"), "defined by this node")
        .help(format!("move `{needed_name}` above `{user_name}`, or pass `--sort`"))
}

/// The edges of a shortest cycle through `first`, found breadth first within its component.
fn shortest_cycle<'g>(
    needs: &'g Needs,
    first: EdgeReference<'g, u32>,
    component_of: &[usize],
) -> Vec<EdgeReference<'g, u32>> {
    let (start, component) = (first.source(), component_of[first.source().index()]);
    let mut reached_by = vec![None; needs.node_count()];
    let mut queue = std::collections::VecDeque::from([first]);
    while let Some(edge) = queue.pop_front() {
        let node = edge.target();
        if component_of[node.index()] == component && reached_by[node.index()].is_none() {
            reached_by[node.index()] = Some(edge);
            if node == start {
                break;
            }
            queue.extend(needs.edges(node));
        }
    }
    let earlier = |edge: &EdgeReference<'g, u32>| {
        reached_by[edge.source().index()].filter(|_| edge.source() != start)
    };
    let mut edges: Vec<_> = std::iter::successors(reached_by[start.index()], earlier).collect();
    edges.reverse();
    edges
}

fn cycle(graph: &GraphFile, edges: &[EdgeReference<u32>]) -> Diagnostic<'static> {
    let name = |node: NodeIndex| format!("`{}`", graph.nodes[node.index()].name);
    let mut names: Vec<_> =
        edges.iter().take(CYCLE_NAMES).map(|edge| name(edge.source())).collect();
    if edges.len() > CYCLE_NAMES {
        names.push(format!("({} more)", edges.len() - CYCLE_NAMES));
    }
    names.push(name(edges[0].source()));
    let needs =
        |edge: EdgeReference<u32>| format!("{} needs {}", name(edge.source()), name(edge.target()));
    let title = format!("nodes form a cycle: {}", names.join(" -> "));
    let first = Diagnostic::new(mention(graph, edges[0]).0, title).label(needs(edges[0]));
    let others = edges.iter().take(CYCLE_LINES).skip(1);
    others.fold(first, |all, &edge| all.also(mention(graph, edge).0, needs(edge)))
}
