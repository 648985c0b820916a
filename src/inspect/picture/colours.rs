//! The colours of streams and arrows.

use crate::program::StreamId;

/// A line and a fill. Lines show on white and on black, and [`INK`] shows on every fill.
pub(super) type Colour = (&'static str, &'static str);

/// Streams take these in turn. None is red, which marks waits.
pub(super) const STREAM_COLOURS: [Colour; 10] = [
    ("#3b82f6", "#cfe1fd"),
    ("#e08a00", "#fde4b8"),
    ("#16a35a", "#c5efd5"),
    ("#9b6cf0", "#e3d6fc"),
    ("#0ea5b7", "#bfeef3"),
    ("#db61b4", "#fad5ee"),
    ("#8aa312", "#e4efb4"),
    ("#a9744f", "#ead8c9"),
    ("#6470c9", "#c8cdf0"),
    ("#c2a500", "#fbf3a9"),
];
pub(super) const HOST_COLOUR: Colour = ("#7d8590", "#e2e5e9");
pub(super) const TERMINAL_COLOUR: Colour = ("#7d8590", "#ffffff");
pub(super) const WAIT_COLOUR: &str = "#e5484d";
pub(super) const WHEN_COLOUR: &str = "#b8860b";
pub(super) const INK: &str = "#1b2230";

pub(super) fn colour(stream: Option<StreamId>) -> Colour {
    stream.map_or(HOST_COLOUR, |stream| STREAM_COLOURS[stream.index() % STREAM_COLOURS.len()])
}
