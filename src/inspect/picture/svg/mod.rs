//! A plan as an SVG picture. It has no background, and its colours suit light and dark pages.

mod drawing;
mod marks;
mod rows;

use self::marks::{DASHED_OUTLINE, FONT, MARGIN, outline, stroke};
pub(super) use self::{
    drawing::Drawing,
    marks::{definitions, text},
};
use super::{
    colours::{HOST_COLOUR, colour},
    fold::{self, Sheet},
    scene::{Link, Scene, Shape},
    whole,
};
use crate::{
    Plan, Result,
    inspect::words::lane,
    program::{Program, StreamId},
};

const LINE_HEIGHT: f64 = 26.0;
const LEGEND_STREAMS: u32 = 10;

impl Plan {
    /// A picture of the graph, with steps coloured by stream, and waits, copies, states, views and
    /// conditions marked. A large plan's repeated blocks are folded, and one of each is drawn below.
    ///
    /// Past 5,000 steps, inputs and outputs, or 100,000 arrows, it is an error of kind
    /// [`Limit`](crate::ErrorKind::Limit).
    pub fn to_svg(&self) -> Result<String> {
        let scene = whole::scene_within_limits(self.program())?;
        let mut sheets = fold::sheets(&scene);
        let others = sheets.split_off(sheets.len().min(1));
        sheets.extend(others.into_iter().filter(|sheet| sheet.first_of.is_some()));
        if sheets.is_empty() {
            sheets.push(Sheet { title: String::new(), first_of: None, scene });
        }
        Ok(document(self.program(), &sheets))
    }
}

/// The sheets from top to bottom, and a legend under them.
fn document(program: &Program, sheets: &[Sheet]) -> String {
    let scenes = || sheets.iter().map(|sheet| &sheet.scene);
    let (mut drawings, mut notes) = (definitions(scenes()), String::new());
    let (mut width, mut y) = (240.0_f64, 0.0);
    for sheet in sheets {
        if let Some(count) = sheet.first_of {
            let (title, line) = (text(&sheet.title), y + 1.5 * LINE_HEIGHT);
            notes += &format!(
                "<text x=\"{MARGIN}\" y=\"{line}\" font-size=\"15\">{title}, the first of {count}</text>\n"
            );
            y += 2.0 * LINE_HEIGHT;
        }
        let drawing = Drawing::new(&sheet.scene);
        drawings += &format!("<g transform=\"translate(0 {y})\">\n{drawing}</g>\n");
        (width, y) = (width.max(drawing.width), y + drawing.height);
    }
    let mut x = MARGIN;
    y += LINE_HEIGHT / 2.0 + 4.0;
    for (sample, words) in legend(program, &scenes().collect::<Vec<_>>()) {
        let length = 44.0 + (words.len() as f64 * 7.3).round();
        if x > MARGIN && x + length > width {
            (x, y) = (MARGIN, y + LINE_HEIGHT);
        }
        notes += &format!(
            "<g transform=\"translate({x} {y})\">{sample}<text x=\"28\" y=\"4\">{words}</text></g>\n"
        );
        x += length;
    }
    let (height, title, grey) = (y + LINE_HEIGHT / 2.0, text(&program.name), HOST_COLOUR.0);
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" role=\"img\" width=\"{width}\" \
         height=\"{height}\" viewBox=\"0 0 {width} {height}\">\n<title>{title}</title>\n{drawings}\
         <g font-family=\"{FONT}\" font-size=\"12\" fill=\"{grey}\" stroke-width=\"1.5\">\n\
         {notes}</g>\n</svg>\n"
    )
}

/// Each entry's sample, 22 wide, and its words.
fn legend(program: &Program, scenes: &[&Scene]) -> Vec<(String, String)> {
    let swatch = |shape, (line, fill), dashes| {
        format!("<{} fill=\"{fill}\" stroke=\"{line}\"{dashes}/>", outline(shape, 22.0, 13.0))
    };
    let mut entries = Vec::new();
    if program.steps.iter().any(|step| step.stream.is_none()) {
        entries.push((swatch(Shape::Step, HOST_COLOUR, ""), "host".to_owned()));
    }
    for stream in (0..program.streams.min(LEGEND_STREAMS)).map(|number| Some(StreamId(number))) {
        entries.push((swatch(Shape::Step, colour(stream), ""), lane(stream)));
    }
    if program.streams > LEGEND_STREAMS {
        entries.push((String::new(), format!("colours repeat up to s{}", program.streams - 1)));
    }
    let (items, hollow) = (|| scenes.iter().flat_map(|it| &it.items), (HOST_COLOUR.0, "none"));
    for (shape, words) in [
        (Shape::Copy, "copy"),
        (Shape::State, "state"),
        (Shape::View, "view"),
        (Shape::Fold, "repeated block"),
        (Shape::Outside, "outside the block"),
    ] {
        if items().any(|item| item.shape == shape) {
            entries.push((swatch(shape, hollow, ""), words.to_owned()));
        }
    }
    if items().any(|item| item.is_conditional) {
        entries.push((swatch(Shape::Step, hollow, DASHED_OUTLINE), "may be skipped".to_owned()));
    }
    for link in [Link::Wait, Link::After, Link::When, Link::Otherwise] {
        let colour = scenes.iter().find_map(|scene| {
            Some(scene.arrow_colour(*scene.arrows.iter().find(|arrow| arrow.link == link)?))
        });
        if let Some(colour) = colour {
            let sample = format!("<path d=\"M0 0H16\" {}/>", stroke(colour, link));
            entries.push((sample, link.word().to_owned()));
        }
    }
    entries
}
