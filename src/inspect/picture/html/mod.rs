//! A plan as one offline page. The page's scripts draw the charts from the data written here.

mod data;

use self::data::{Data, SheetData};
use super::{
    fold::{self, Sheet},
    svg::{self, Drawing},
    whole,
};
use crate::{Plan, Result};

const STYLE: &str = include_str!("../page/style.css");
const BODY: &str = include_str!("../page/body.html");
const SCRIPT: &str = concat!(
    include_str!("../page/plan.js"),
    include_str!("../page/common.js"),
    include_str!("../page/camera.js"),
    include_str!("../page/graph.js"),
    include_str!("../page/charts.js"),
    include_str!("../page/timeline.js"),
    include_str!("../page/memory.js"),
    include_str!("../page/details.js"),
    include_str!("../page/search.js"),
    include_str!("../page/main.js"),
);

impl Plan {
    /// One page that needs no network: the graph, a modelled timeline and a map of memory.
    ///
    /// It has the limits of [`to_svg`](Self::to_svg).
    pub fn to_html(&self) -> Result<String> {
        let scene = whole::scene_within_limits(self.program())?;
        let mut sheets = fold::sheets(&scene);
        sheets.push(Sheet { title: "every step".to_owned(), first_of: None, scene });
        let mut drawings = svg::definitions(sheets.iter().map(|sheet| &sheet.scene));
        let mut places = Vec::new();
        for sheet in &sheets {
            let drawing = Drawing::for_pane(&sheet.scene);
            drawings += &format!("<g class=\"sheet\">\n{drawing}</g>\n");
            places.push(SheetData::new(&sheet.title, &drawing));
        }
        let data = serde_json::to_string(&Data::new(self, places))
            .expect("names and numbers always serialize")
            // No name may end the script element that holds it.
            .replace('<', "\\u003c");
        let title = svg::text(self.name());
        let body = BODY.replacen("<!-- drawing -->", &drawings, 1);
        Ok(format!(
            "<!doctype html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n\
             <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
             <title>{title} · streamplan</title>\n<style>\n{STYLE}</style>\n</head>\n<body>\n{body}\
             <script type=\"application/json\" id=\"plan\">{data}</script>\n\
             <script>\n{SCRIPT}</script>\n</body>\n</html>\n"
        ))
    }
}
