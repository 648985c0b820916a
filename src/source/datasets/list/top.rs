//! Reads what stands above a list's first row: notes, and a header.

use std::path::Path;

use super::{
    at_line,
    fields::{self, Splitter},
    header::{self, Columns, Header},
    notes::{self, Doubts},
    text::{is_blank, is_preamble, lines},
};
use crate::{Result, source::datasets::names::excerpt};

pub(super) struct Top<'a> {
    /// A line that was read, and is no header.
    pub first: Option<(u32, &'a [u8])>,
    pub columns: Option<Columns>,
}

/// Takes the top from `rows`, which are the lines of `text`.
pub(super) fn read<'a>(
    file: &Path,
    text: &[u8],
    rows: &mut impl Iterator<Item = (u32, &'a [u8])>,
    doubts: &mut Doubts,
) -> Result<Top<'a>> {
    let (folder, mut splitter) = (file.parent().unwrap_or(Path::new("")), Splitter::new());
    let has_content = |&(_, line): &(u32, &[u8])| !is_blank(line) && !is_preamble(line);
    let header_line = notes::header_line(lines(text).filter(has_content), folder, &mut splitter);
    let first = rows.by_ref().filter(has_content).find(|&(number, line)| {
        let is_note = header_line.map_or_else(|| notes::is_comment(line, folder), |at| number < at);
        if is_note {
            doubts.pass_over((number, line), folder);
        }
        !is_note
    });
    if let Some(at) =
        header_line.filter(|&at| lines(text).find(has_content).is_some_and(|it| it.0 < at))
    {
        log::info!("{}: passed over what stands above line {at}", file.display());
    }
    let without_header = Top { first, columns: None };
    let Some((number, line)) = first else { return Ok(without_header) };
    let line = if header_line.is_some() { notes::uncommented(line) } else { line };
    let Some(mut header) = header::recognize(line, folder, &mut splitter) else {
        return Ok(without_header);
    };
    if !header.is_familiar() {
        log::warn!("{}: took {} for a header", file.display(), excerpt(line));
    }
    let refusal = |problem| at_line(file, number, problem);
    let whole = fields::whole_row(line, rows, header.separator).map_err(refusal)?;
    if whole.len() > line.len() {
        header = Header::of(&whole, header.separator, &mut splitter);
    }
    let mut below = lines(text).filter(has_content).skip_while(|it| it.0 <= number);
    if let Some((_, row)) = below.find(|it| !it.1.starts_with(b"#"))
        && notes::is_plain_row(row)
        && header.is_title_above(row, &mut splitter)
    {
        log::warn!("{}: took {} for a title", file.display(), excerpt(line));
        return Ok(Top { first: None, columns: None });
    }
    Ok(Top { first: None, columns: header.columns(file).map_err(refusal)? })
}
