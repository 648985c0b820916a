//! The outlines, strokes and words that a drawing is made of.

use foldhash::HashMap;
use unicode_width::UnicodeWidthStr;

use crate::inspect::{
    picture::scene::{Item, Link, Scene, Shape},
    words,
};

pub(super) const FONT: &str =
    "ui-monospace,SFMono-Regular,Menlo,Consolas,'DejaVu Sans Mono',monospace";
pub(super) const MARGIN: f64 = 12.0;
pub(super) const DASHED_OUTLINE: &str = " stroke-dasharray=\"6 3\"";
/// The widths of a letter of a name and of a caption.
const LETTER: (f64, f64) = (7.9, 6.1);
/// How many letters of a name are shown: the fewest of these that tell it from the others.
const LENGTHS: [usize; 4] = [28, 48, 80, 200];

/// The two lines in a box.
pub(super) struct Label {
    pub name: String,
    pub caption: String,
    /// Where the name goes on in the second line, which then has no caption.
    pub name_break: Option<usize>,
    pub box_width: f64,
}

impl Label {
    /// The name alone, and a long one on both lines.
    pub fn narrowed(self, shape: Shape) -> Self {
        let name = self.name;
        let longer_line = |&at: &usize| name[..at].width().max(name[at..].width());
        let joints = name.match_indices(['.', '_', '/']).map(|(at, _)| at + 1);
        let name_break =
            joints.filter(|&at| name.width() > 8 && at < name.len()).min_by_key(longer_line);
        let letters = name_break.as_ref().map_or(name.width(), longer_line);
        let box_width = (letters as f64 * LETTER.0 + padding(shape) - 6.0).ceil();
        Self { name, caption: String::new(), name_break, box_width }
    }
}

pub(super) fn labels(scene: &Scene) -> Vec<Label> {
    let mut names: Vec<String> =
        scene.items.iter().map(|it| clipped(&it.name, LENGTHS[0])).collect();
    for length in &LENGTHS[1..] {
        // For each shown name, its whole name, unless it has several.
        let mut meanings: HashMap<String, Option<&str>> = HashMap::default();
        for (shown, item) in names.iter().zip(&scene.items) {
            let meaning = meanings.entry(shown.clone()).or_insert(Some(&item.name));
            meaning.take_if(|whole| *whole != item.name);
        }
        for (shown, item) in names.iter_mut().zip(&scene.items) {
            if meanings[shown].is_none() {
                *shown = clipped(&item.name, *length);
            }
        }
    }
    names.into_iter().zip(&scene.items).map(|(name, item)| label(name, item)).collect()
}

fn label(name: String, item: &Item) -> Label {
    let mut caption = clipped(&item.caption, LENGTHS[usize::from(item.is_conditional)]);
    for tag in &item.tags {
        caption += &format!(" · {tag}");
    }
    let words = (name.width() as f64 * LETTER.0).max(caption.width() as f64 * LETTER.1);
    Label { name, caption, name_break: None, box_width: (words + padding(item.shape)).ceil() }
}

fn padding(shape: Shape) -> f64 {
    match shape {
        Shape::Step | Shape::Outside => 18.0,
        Shape::Copy | Shape::Terminal | Shape::View => 28.0,
        Shape::State | Shape::Fold => 40.0,
    }
}

fn clipped(text: &str, letters: usize) -> String {
    words::clip(&words::visible(text), letters).into_owned()
}

/// Users' text as the content of an element.
pub(in crate::inspect::picture) fn text(text: &str) -> String {
    html_escape::encode_text(&clipped(text, 400)).into_owned()
}

/// An element's name and geometry, with its left end at the origin.
pub(super) fn outline(shape: Shape, width: f64, height: f64) -> String {
    let (half, inset) = (height / 2.0, (height / 5.0).round());
    let (right, inner) = (width - inset, half - inset / 2.0);
    let rect = |radius: f64| {
        format!("rect y=\"-{half}\" width=\"{width}\" height=\"{height}\" rx=\"{radius}\"")
    };
    let path = match shape {
        Shape::Step => return rect((height / 6.0).round()),
        Shape::Outside => return rect((height / 6.0).round()) + " stroke-opacity=\".35\"",
        Shape::Terminal => return rect(half),
        Shape::Copy => {
            let (near, far) = (half / 2.0, width - half / 2.0);
            format!("M0 0L{near} -{half}H{far}L{width} 0L{far} {half}H{near}z")
        }
        Shape::View => format!("M{inset} -{half}H{width}L{right} {half}H0z"),
        // A drum on its side.
        Shape::State => {
            let arc = format!("A{inset} {half} 0 0");
            format!(
                "M{inset} -{half}H{right}{arc} 1 {right} {half}H{inset}{arc} 1 {inset} -{half}\
                 {arc} 1 {inset} {half}"
            )
        }
        // A stack of cards.
        Shape::Fold => format!(
            "M0 -{inner}H{inset}V-{half}H{width}V{inner}H{right}V{half}H0z\
             M{inset} -{inner}H{right}V{inner}"
        ),
    };
    format!("path d=\"{path}\"")
}

pub(super) fn stroke(colour: &str, link: Link) -> String {
    let dashes = match link {
        Link::Wait => " stroke-dasharray=\"5 3\"",
        Link::After | Link::Otherwise => " stroke-dasharray=\"1.5 3\"",
        Link::When => " stroke-dasharray=\"8 3 1.5 3\"",
        Link::Data => "",
    };
    format!("stroke=\"{colour}\"{dashes} marker-end=\"url(#tip{})\"", &colour[1..])
}

/// The arrowheads, for every colour that an arrow of these scenes has.
pub(in crate::inspect::picture) fn definitions<'a>(
    scenes: impl Iterator<Item = &'a Scene>,
) -> String {
    let mut colours = std::collections::BTreeSet::new();
    for scene in scenes {
        colours.extend(scene.arrows.iter().map(|&arrow| scene.arrow_colour(arrow)));
    }
    let marker = |colour: &str| {
        format!(
            "<marker id=\"tip{}\" markerUnits=\"userSpaceOnUse\" markerWidth=\"7\" \
             markerHeight=\"8\" refX=\"1\" refY=\"4\"><path d=\"M0 0L7 4L0 8z\" \
             fill=\"{colour}\"/></marker>\n",
            &colour[1..]
        )
    };
    format!("<defs>\n{}</defs>\n", colours.into_iter().map(marker).collect::<String>())
}
