//! What a picture shows, without positions.

use std::collections::BTreeMap;

use super::colours::{Colour, HOST_COLOUR, TERMINAL_COLOUR, WAIT_COLOUR, WHEN_COLOUR, colour};
use crate::program::{StepId, StreamId, TensorId};

pub(super) struct Scene {
    pub items: Vec<Item>,
    /// At most one from an item to another. Those into an item come before those out of it.
    pub arrows: Vec<Arrow>,
}

#[derive(Clone)]
pub(super) struct Item {
    pub name: String,
    /// The operator, or what kind of tensor it is.
    pub caption: String,
    /// Where and how a step runs, so that colour is not the only sign of it: `s1`, `priority 2`.
    pub tags: Vec<String>,
    pub shape: Shape,
    pub stream: Option<StreamId>,
    pub is_conditional: bool,
    pub stands_for: StandsFor,
}

#[derive(Clone, Copy)]
pub(super) enum StandsFor {
    Step(StepId),
    Tensor(TensorId),
    /// The sheet of a folded block's first repetition.
    Sheet(usize),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Shape {
    Step,
    Copy,
    /// An input or output of the graph.
    Terminal,
    State,
    View,
    /// All the repetitions of a block.
    Fold,
    /// Something beyond the repetition that is shown.
    Outside,
}

impl Item {
    /// An item that is on no stream and not on the host.
    pub fn new(
        name: &str,
        caption: impl Into<String>,
        shape: Shape,
        stands_for: StandsFor,
    ) -> Self {
        let (name, caption, tags) = (name.to_owned(), caption.into(), Vec::new());
        Self { name, caption, tags, shape, stream: None, is_conditional: false, stands_for }
    }

    pub fn is_step(&self) -> bool {
        matches!(self.shape, Shape::Step | Shape::Copy)
    }

    pub fn colour(&self) -> Colour {
        if self.is_step() { colour(self.stream) } else { TERMINAL_COLOUR }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Arrow {
    pub from: usize,
    pub to: usize,
    pub link: Link,
}

/// Where two apply, the later is drawn.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Link {
    After,
    Otherwise,
    Data,
    When,
    Wait,
}

impl Link {
    pub fn word(self) -> &'static str {
        match self {
            Self::After => "after",
            Self::Otherwise => "otherwise",
            Self::Data => "data",
            Self::When => "when",
            Self::Wait => "wait",
        }
    }
}

impl Scene {
    /// The arrows may repeat and come in any order, but form no cycle.
    pub fn new(items: Vec<Item>, arrows: impl IntoIterator<Item = Arrow>) -> Self {
        let mut incoming = vec![BTreeMap::new(); items.len()];
        for Arrow { from, to, link } in arrows.into_iter().filter(|it| it.from != it.to) {
            let strongest = incoming[to].entry(from).or_insert(link);
            *strongest = link.max(*strongest);
        }
        let mut arrows = Vec::new();
        let mut is_opened = vec![false; items.len()];
        // An item comes off this stack twice: to add its sources, and then its own arrows.
        let mut pending: Vec<(usize, bool)> =
            (0..items.len()).rev().map(|it| (it, false)).collect();
        while let Some((to, has_its_sources)) = pending.pop() {
            if has_its_sources {
                arrows.extend(incoming[to].iter().map(|(&from, &link)| Arrow { from, to, link }));
            } else if !std::mem::replace(&mut is_opened[to], true) {
                pending.push((to, true));
                pending.extend(incoming[to].keys().map(|&from| (from, false)));
            }
        }
        Self { items, arrows }
    }

    /// Whether both ends are on one stream.
    pub fn stays_on_stream(&self, arrow: Arrow) -> bool {
        let stream = self.items[arrow.from].stream;
        stream.is_some() && stream == self.items[arrow.to].stream
    }

    pub fn arrow_colour(&self, arrow: Arrow) -> &'static str {
        match arrow.link {
            Link::Wait => WAIT_COLOUR,
            Link::When | Link::Otherwise => WHEN_COLOUR,
            _ if self.stays_on_stream(arrow) => self.items[arrow.from].colour().0,
            _ => HOST_COLOUR.0,
        }
    }
}
