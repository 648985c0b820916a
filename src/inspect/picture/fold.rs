//! Folds a large plan's repeated blocks, which it knows by their names.
//!
//! `layer.7.query` is in repetition `layer.7` of the block `layer`. The overview has one box for all
//! of a block's repetitions, and each repetition has a sheet of its own:
//!
//! ```text
//! overview   embed ─► [ layer × 30 ] ─► logits
//! layer.7    (layer.6.y) ─► normed ─► query ─► .. ─► y ─► (layer.8.normed)
//! ```

use std::collections::BTreeMap;

use petgraph::{algo::kosaraju_scc, graph::DiGraph};

use super::scene::{Arrow, Item, Scene, Shape, StandsFor};

/// Up to this many boxes, a plan is drawn whole.
const SMALL: usize = 60;
const FEWEST_REPETITIONS: usize = 3;

pub(super) struct Sheet {
    pub title: String,
    /// For a block's first repetition, how many it has.
    pub first_of: Option<usize>,
    pub scene: Scene,
}

/// The items of each repetition, by its number, with what their names start with.
type Block<'a> = BTreeMap<(u64, &'a str), Vec<usize>>;

/// The overview, and then each repetition. There is none if nothing is worth folding.
pub(super) fn sheets(whole: &Scene) -> Vec<Sheet> {
    let blocks = blocks(whole);
    if whole.items.len() <= SMALL || blocks.is_empty() {
        return Vec::new();
    }
    let mut arrows_at = vec![Vec::new(); whole.items.len()];
    for &arrow in &whole.arrows {
        arrows_at[arrow.from].push(arrow);
        arrows_at[arrow.to].push(arrow);
    }
    let scene = overview(whole, &blocks);
    let mut sheets = vec![Sheet { title: "overview".to_owned(), first_of: None, scene }];
    for (_, block) in &blocks {
        for (position, (&(_, prefix), members)) in block.iter().enumerate() {
            sheets.push(Sheet {
                title: prefix.to_owned(),
                first_of: (position == 0).then_some(block.len()),
                scene: repetition(whole, &arrows_at, prefix, members),
            });
        }
    }
    sheets
}

/// Of `layer.7.query`: `layer`, 7 and `layer.7`. Imported models have `/` for some of the dots.
fn split_name(name: &str) -> Option<(&str, u64, &str)> {
    let mut start = 0;
    for part in name.split(['.', '/']) {
        let end = start + part.len();
        if let (1.., Ok(number)) = (start, part.parse()) {
            return Some((&name[..start - 1], number, &name[..end]));
        }
        start = end + 1;
    }
    None
}

/// With their names, in the order of their first steps.
fn blocks(whole: &Scene) -> Vec<(&str, Block<'_>)> {
    let mut found: BTreeMap<&str, Block> = BTreeMap::new();
    for (index, item) in whole.items.iter().enumerate().filter(|it| it.1.shape != Shape::Terminal) {
        if let Some((block, number, prefix)) = split_name(&item.name) {
            found.entry(block).or_default().entry((number, prefix)).or_default().push(index);
        }
    }
    // Numbered nodes, such as `add.1` and `add.2`, are no block.
    let is_block = |block: &Block| {
        block.values().filter(|members| members.len() > 1).count() >= FEWEST_REPETITIONS
    };
    let mut blocks: Vec<_> = found.into_iter().filter(|(_, block)| is_block(block)).collect();
    blocks.sort_by_key(|(_, block)| block.values().map(|members| members[0]).min());
    blocks
}

fn overview(whole: &Scene, blocks: &[(&str, Block)]) -> Scene {
    // Whatever both follows a block and leads back into it must be folded with it. A ring through
    // each block's items makes that one strongly connected component.
    let mut graph = DiGraph::<(), ()>::new();
    let nodes: Vec<_> = whole.items.iter().map(|_| graph.add_node(())).collect();
    graph.extend_with_edges(whole.arrows.iter().map(|it| (nodes[it.from], nodes[it.to])));
    let mut block_at = BTreeMap::new();
    let mut first_sheet = 1;
    for (name, block) in blocks {
        let members: Vec<usize> = block.values().flatten().copied().collect();
        let ring = members.iter().zip(members.iter().cycle().skip(1));
        graph.extend_with_edges(ring.map(|(&from, &to)| (nodes[from], nodes[to])));
        block_at.insert(members[0], (*name, block.len(), first_sheet));
        first_sheet += block.len();
    }
    let mut groups = kosaraju_scc(&graph);
    groups.iter_mut().for_each(|group| group.sort_unstable());
    groups.sort_unstable();

    let (mut items, mut box_of) = (Vec::new(), vec![0; whole.items.len()]);
    for group in groups {
        let members = || group.iter().map(|node| node.index());
        members().for_each(|member| box_of[member] = items.len());
        let inside: Vec<_> = members().filter_map(|member| block_at.get(&member)).collect();
        let Some(&&(_, _, sheet)) = inside.first() else {
            items.push(whole.items[group[0].index()].clone());
            continue;
        };
        let names: Vec<_> =
            inside.iter().map(|(name, count, _)| format!("{name} × {count}")).collect();
        let steps = members().filter(|&member| whole.items[member].is_step()).count();
        let caption = format!("{steps} steps");
        items.push(Item::new(&names.join(", "), caption, Shape::Fold, StandsFor::Sheet(sheet)));
    }
    let between_boxes = |it: &Arrow| Arrow { from: box_of[it.from], to: box_of[it.to], ..*it };
    Scene::new(items, whole.arrows.iter().map(between_boxes))
}

/// Its items without their prefix, between what leads into it and what it leads to.
fn repetition(whole: &Scene, arrows_at: &[Vec<Arrow>], prefix: &str, members: &[usize]) -> Scene {
    let mut items = Vec::new();
    for &member in members {
        let item = &whole.items[member];
        let name = item.name.get(prefix.len() + 1..).filter(|rest| !rest.is_empty());
        items.push(Item { name: name.unwrap_or(&item.name).to_owned(), ..item.clone() });
    }
    // An item on both sides is drawn on both, so that no arrow runs backwards.
    let mut outside = BTreeMap::new();
    let mut place = |end: usize, is_before: bool| {
        members.binary_search(&end).unwrap_or_else(|_| {
            *outside.entry((end, is_before)).or_insert_with(|| {
                items.push(Item {
                    shape: Shape::Outside,
                    stream: None,
                    ..whole.items[end].clone()
                });
                items.len() - 1
            })
        })
    };
    let mut arrows = Vec::new();
    for arrow in members.iter().flat_map(|&member| &arrows_at[member]) {
        arrows.push(Arrow { from: place(arrow.from, true), to: place(arrow.to, false), ..*arrow });
    }
    Scene::new(items, arrows)
}
