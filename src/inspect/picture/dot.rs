//! A plan in Graphviz's language.

use std::fmt;

use super::{
    colours::INK,
    scene::{Link, Scene, Shape},
    whole,
};
use crate::{Plan, inspect::words};

impl Plan {
    /// The graph for Graphviz, with steps coloured by stream, and waits, copies, states, views and
    /// conditions marked. Nothing is folded.
    pub fn to_dot(&self) -> String {
        Dot { name: self.name(), scene: whole::scene(self.program()) }.to_string()
    }
}

struct Dot<'a> {
    name: &'a str,
    scene: Scene,
}

impl fmt::Display for Dot<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scene = &self.scene;
        writeln!(f, "digraph \"{}\" {{", escape(self.name))?;
        writeln!(f, "  rankdir=LR; nodesep=0.2; ranksep=0.4;")?;
        writeln!(
            f,
            "  node [shape=box, style=\"rounded,filled\", fontname=\"Helvetica\", fontsize=11, fontcolor=\"{INK}\"];"
        )?;
        writeln!(f, "  edge [arrowsize=0.7, fontname=\"Helvetica\", fontsize=9];")?;
        for (index, item) in scene.items.iter().enumerate() {
            let (line, fill) = item.colour();
            write!(f, "  n{index} [label=\"{}\\n{}", escape(&item.name), escape(&item.caption))?;
            if item.is_step() {
                let place = item.stream.map_or("host".to_owned(), |it| format!("stream {}", it.0));
                write!(f, ", {}", words::list([&place].into_iter().chain(&item.tags[1..])))?;
            }
            let shape = match item.shape {
                Shape::Step if item.is_conditional => ", style=\"rounded,filled,dashed\"",
                Shape::Step | Shape::Fold | Shape::Outside => "",
                Shape::Copy => ", shape=hexagon, style=filled, margin=0.02",
                Shape::Terminal => ", shape=ellipse",
                Shape::State => ", shape=cylinder",
                Shape::View => ", shape=parallelogram, style=filled, margin=0.02",
            };
            writeln!(f, "\", color=\"{line}\", fillcolor=\"{fill}\"{shape}];")?;
        }
        for &arrow in &scene.arrows {
            let colour = scene.arrow_colour(arrow);
            write!(f, "  n{} -> n{} [color=\"{colour}\"", arrow.from, arrow.to)?;
            match arrow.link {
                Link::Wait | Link::When | Link::Otherwise => {
                    let word = arrow.link.word();
                    write!(f, ", style=dashed, label=\"{word}\", fontcolor=\"{colour}\"")?;
                }
                Link::After => write!(f, ", style=dotted")?,
                Link::Data => {}
            }
            if scene.stays_on_stream(arrow) {
                write!(f, ", weight=4")?;
            }
            writeln!(f, "];")?;
        }
        writeln!(f, "}}")
    }
}

/// Graphviz reads backslash escapes and HTML entities in a label, and refuses a very long one.
fn escape(text: &str) -> String {
    let text = words::visible(text);
    words::clip(&text, 200).replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;")
}
