//! A scene's boxes and arrows as SVG elements.

use std::fmt;

use super::{
    marks::{self, DASHED_OUTLINE, FONT, Label, MARGIN, outline, stroke, text},
    rows::{self, Turns},
};
use crate::inspect::{
    picture::{
        colours::INK,
        layout::{self, Layout},
        scene::{Arrow, Item, Scene, Shape},
    },
    words::lane,
};

const BOX_HEIGHT: f64 = 40.0;
const ARROWHEAD: f64 = 7.0;
/// The page's graph pane in a window of 1280 by 800, and the scale at which names are 10 px high.
const PANE: (f64, f64) = (925.0, 330.0);
const READABLE: f64 = 0.77;
/// Below this scale the page shows a part of a sheet.
const LEGIBLE: f64 = 0.62;
/// More boxes than this fit the pane in no form.
const MOST_IN_PANE: usize = 80;

/// A scene with positions. It displays as the arrows and boxes, without an `<svg>` around them.
pub(in crate::inspect::picture) struct Drawing<'a> {
    pub scene: &'a Scene,
    labels: Vec<Label>,
    layout: Layout,
    /// Each column's left and right edges.
    edges: Vec<(f64, f64)>,
    turns: Turns,
    pub width: f64,
    pub height: f64,
}

impl<'a> Drawing<'a> {
    pub fn new(scene: &'a Scene) -> Self {
        Self::of(scene, marks::labels(scene), 1)
    }

    /// The plainest form that can be read whole on the page: in up to three rows, as text is
    /// wrapped, and then without captions.
    pub fn for_pane(scene: &'a Scene) -> Self {
        let scale = |it: &Self| (PANE.0 / it.width).min(PANE.1 / it.height);
        if scene.items.len() > MOST_IN_PANE {
            return Self::new(scene);
        }
        let mut best: Option<Self> = None;
        for (is_narrow, rows) in
            [false, true].into_iter().flat_map(|it| [(it, 1), (it, 2), (it, 3)])
        {
            let labels = marks::labels(scene).into_iter().zip(&scene.items);
            let labels =
                labels.map(|(it, item)| if is_narrow { it.narrowed(item.shape) } else { it });
            let form = Self::of(scene, labels.collect(), rows);
            if scale(&form) >= READABLE {
                return form;
            }
            if scale(&form) > best.as_ref().map_or(LEGIBLE, scale) {
                best = Some(form);
            }
        }
        best.unwrap_or_else(|| Self::new(scene))
    }

    fn of(scene: &'a Scene, labels: Vec<Label>, rows: usize) -> Self {
        let mut layout = layout::lay_out(scene, BOX_HEIGHT + 14.0, 12.0);
        let mut widths = vec![0.0_f64; layout.columns];
        for (label, slot) in labels.iter().zip(&layout.slots) {
            widths[slot.column] = widths[slot.column].max(label.box_width);
        }
        // Steep arrows get a wider gap, so that they can be told apart.
        let mut drops = vec![0.0_f64; layout.columns];
        for (arrow, route) in scene.arrows.iter().zip(&layout.routes) {
            let first = (arrow.from, route.clone().next().unwrap_or(arrow.to));
            for (from, to) in [first, (route.clone().next_back().unwrap_or(arrow.from), arrow.to)] {
                let (from, to) = (&layout.slots[from], &layout.slots[to]);
                drops[to.column] = drops[to.column].max((from.y - to.y).abs());
            }
        }
        let mut right = MARGIN;
        let mut edges: Vec<_> = (widths.into_iter().zip(drops).enumerate())
            .map(|(column, (width, drop))| {
                let gap = if column == 0 { 0.0 } else { (30.0 + drop / 4.0).min(220.0).round() };
                right += gap + width;
                (right - width, right)
            })
            .collect();
        let turns = rows::wrap(&mut layout, &mut edges, rows);
        let ends = edges.iter().map(|edge| edge.1).chain(turns.values().map(|turn| turn.right));
        let right = ends.fold(MARGIN, f64::max);
        let bottoms = layout.slots.iter().map(|slot| slot.y + slot.height / 2.0);
        let height = bottoms.fold(0.0, f64::max);
        Self { scene, labels, layout, edges, turns, width: right + MARGIN, height }
    }

    pub fn column(&self, item: usize) -> usize {
        self.layout.slots[item].column
    }

    /// An item's left edge, middle height and width.
    pub fn place(&self, item: usize) -> (f64, f64, f64) {
        let slot = &self.layout.slots[item];
        let (left, right) = self.edges[slot.column];
        if !self.scene.items[item].is_step() {
            let width = self.labels[item].box_width;
            (((left + right - width) / 2.0).round(), slot.y, width)
        } else {
            (left, slot.y, right - left)
        }
    }

    fn write_arrow(&self, f: &mut fmt::Formatter<'_>, index: usize, arrow: Arrow) -> fmt::Result {
        let slots = &self.layout.slots;
        let (left, mut y, width) = self.place(arrow.from);
        write!(f, "<path d=\"M{} {y}", left + width)?;
        let mut x = self.edges[slots[arrow.from].column].1;
        let mut last = arrow.from;
        for next in self.layout.routes[index].clone().chain([arrow.to]) {
            let (left, right) = self.edges[slots[next].column];
            if let Some(turn) = self.turns.get(&last) {
                y = slots[next].y;
                write!(f, "H{}V{}H{}V{y}", turn.right, turn.y, turn.left)?;
            } else if slots[next].y != y {
                let end = if next == arrow.to { left - ARROWHEAD } else { left };
                let (middle, to) = (((x + end) / 2.0).round(), slots[next].y);
                write!(f, "H{x}C{middle} {y} {middle} {to} {end} {to}")?;
                y = to;
            }
            (x, last) = (right, next);
        }
        let colour = self.scene.arrow_colour(arrow);
        let end = self.place(arrow.to).0 - ARROWHEAD + 1.0;
        writeln!(f, "H{end}\" {}/>", stroke(colour, arrow.link))
    }

    fn write_item(&self, f: &mut fmt::Formatter<'_>, index: usize, item: &Item) -> fmt::Result {
        let (left, y, width) = self.place(index);
        let (line, fill) = item.colour();
        let role =
            if item.is_step() { format!(" on {}", lane(item.stream)) } else { String::new() };
        write!(f, "<g transform=\"translate({left} {y})\">")?;
        write!(f, "<title>{}: {}{role}</title>", text(&item.name), text(&item.caption))?;
        let outline = outline(item.shape, width, BOX_HEIGHT);
        let dashes = if item.is_conditional { DASHED_OUTLINE } else { "" };
        write!(f, "<{outline} fill=\"{fill}\" stroke=\"{line}\"{dashes}/>")?;
        let (middle, Label { name, caption, name_break, .. }) = (width / 2.0, &self.labels[index]);
        let weight = if item.is_step() || item.shape == Shape::Fold { 600 } else { 400 };
        if let Some((upper, lower)) = name_break.map(|at| name.split_at(at)) {
            write!(f, "<text x=\"{middle}\" y=\"-3\" font-weight=\"{weight}\">{}", text(upper))?;
            return writeln!(
                f,
                "<tspan x=\"{middle}\" y=\"12\">{}</tspan></text></g>",
                text(lower)
            );
        }
        let line = if caption.is_empty() { 4 } else { -2 };
        write!(
            f,
            "<text x=\"{middle}\" y=\"{line}\" font-weight=\"{weight}\">{}</text>",
            text(name)
        )?;
        write!(f, "<text x=\"{middle}\" y=\"12\" font-size=\"10\" fill-opacity=\".78\">")?;
        writeln!(f, "{}</text></g>", text(caption))
    }

    /// The arrows as they are drawn: waits last, so that they lie on top.
    pub fn paint_order(&self) -> Vec<usize> {
        let arrows = &self.scene.arrows;
        let mut order: Vec<usize> = (0..arrows.len()).collect();
        order.sort_by_key(|&it| (arrows[it].link, self.scene.stays_on_stream(arrows[it])));
        order
    }
}

impl fmt::Display for Drawing<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scene = self.scene;
        writeln!(f, "<g class=\"arrows\" fill=\"none\" stroke-width=\"1.5\">")?;
        for index in self.paint_order() {
            self.write_arrow(f, index, scene.arrows[index])?;
        }
        writeln!(
            f,
            "</g>\n<g class=\"items\" font-family=\"{FONT}\" font-size=\"13\" fill=\"{INK}\" \
             text-anchor=\"middle\" stroke-width=\"1.5\">"
        )?;
        for (index, item) in scene.items.iter().enumerate() {
            self.write_item(f, index, item)?;
        }
        writeln!(f, "</g>")
    }
}
