//! PNG files, by the `png` crate.

use std::{borrow::Cow, io::Cursor};

use png::DecodingError;

use super::{
    failure::Failure,
    memory,
    orientation::MOST_EXIF_BYTES,
    window::{Collector, Window},
};

const SIGNATURE_BYTES: usize = 8;
const CHECKSUM_BYTES: usize = 4;
/// A chunk's length, kind and checksum.
const CHUNK_FRAME_BYTES: usize = 4 + 4 + CHECKSUM_BYTES;
/// The crate's own buffers hold a few rows, of up to 8 bytes a pixel.
const BUFFERED_ROWS: u64 = 4;

pub(super) struct Png<'a> {
    file: &'a [u8],
    pub size: [u32; 2],
    row_bytes: u64,
}

impl<'a> Png<'a> {
    pub fn open(file: &'a [u8]) -> Result<Self, Failure> {
        // Apple's tools put this chunk first, and store the pixels their own way.
        if chunks(file).next().is_some_and(|(kind, _)| kind == b"CgBI") {
            return Err(Failure::Unsupported("a PNG in Apple's CgBI form".into()));
        }
        let mut decoder = png::Decoder::new(Cursor::new(file));
        let header =
            decoder.read_header_info().map_err(|it| failure(it, Failure::DamagedHeader))?;
        let row_bytes = u64::from(header.width) * header.bytes_per_pixel().max(4) as u64;
        Ok(Self { file, size: [header.height, header.width], row_bytes })
    }

    /// The crate would not see what stands after the pixels.
    pub fn exif(&self) -> Vec<Cow<'a, [u8]>> {
        let find = |wanted| chunks(self.file).find(|&(kind, _)| kind == wanted);
        let block = match find(b"eXIf") {
            Some((_, data)) => Some(data.into()),
            None => chunks(self.file).find_map(exif_in_text).map(Cow::Owned),
        };
        block.into_iter().collect()
    }

    pub fn decode(&self, window: &Window, out: &mut [u8]) -> Result<(), Failure> {
        memory::check_room(BUFFERED_ROWS * self.row_bytes)?;
        let file = with_end(self.file)?;
        let is_closed_here = matches!(file, Cow::Owned(_));
        let damage = |usual| if is_closed_here { Failure::EndsEarly } else { usual };
        let mut decoder = png::Decoder::new(Cursor::new(file));
        decoder.set_transformations(png::Transformations::normalize_to_color8());
        decoder.set_ignore_text_chunk(true);
        decoder.set_ignore_iccp_chunk(true);
        let mut reader =
            decoder.read_info().map_err(|it| failure(it, damage(Failure::DamagedHeader)))?;
        let (size, given) =
            (self.size.map(|side| side as usize), reader.output_color_type().0.samples());
        if reader.info().frame_control.is_some_and(|it| [it.height, it.width] != self.size) {
            return Err(Failure::DamagedHeader);
        }

        let damaged = |error| failure(error, damage(Failure::DamagedData));
        let mut collector = Collector::new(window, size, 1, out);
        if reader.info().interlaced {
            let mut all = memory::zeroed(size[0] as u64 * size[1] as u64 * given as u64)?;
            memory::check_room(BUFFERED_ROWS * self.row_bytes)?;
            reader.next_frame(&mut all).map_err(damaged)?;
            for row in all.chunks_exact(size[1] * given) {
                collector.push(row, given);
            }
        } else {
            // To the end, where the checksum is.
            while let Some(row) = reader.next_row().map_err(damaged)? {
                collector.push(row.data(), given);
            }
        }
        collector.is_full().then_some(()).ok_or(Failure::EndsEarly)
    }
}

fn failure(error: DecodingError, damage: Failure) -> Failure {
    match error {
        DecodingError::IoError(_) => Failure::EndsEarly,
        DecodingError::LimitsExceeded => {
            Failure::Unsupported("a PNG with a row or a chunk of more than 64 MiB".into())
        }
        DecodingError::Format(_) | DecodingError::Parameter(_) => damage,
    }
}

/// The file with its closing chunk, without which the crate takes even whole pixels as cut.
pub(crate) fn with_end(file: &[u8]) -> Result<Cow<'_, [u8]>, Failure> {
    const END: &[u8] = b"\0\0\0\0IEND\xae\x42\x60\x82";
    let whole: usize = chunks(file).map(|(_, data)| CHUNK_FRAME_BYTES + data.len()).sum();
    let (chunks, rest) = file.split_at(SIGNATURE_BYTES + whole);
    if rest.len() >= END.len() || !END.starts_with(rest) {
        return Ok(file.into());
    }
    memory::check_room(file.len() as u64)?;
    Ok([chunks, END].concat().into())
}

/// The kind and the data of each whole chunk before the closing one.
fn chunks(file: &[u8]) -> impl Iterator<Item = (&[u8; 4], &[u8])> {
    let mut rest = &file[SIGNATURE_BYTES..];
    std::iter::from_fn(move || {
        let (length, after) = rest.split_first_chunk()?;
        let (kind, after) = after.split_first_chunk()?;
        let (data, after) = after.split_at_checked(u32::from_be_bytes(*length) as usize)?;
        rest = after.get(CHECKSUM_BYTES..)?;
        (kind != b"IEND").then_some((kind, data))
    })
}

/// ImageMagick and ExifTool store EXIF data as text: a name, a length, then lines of hex digits.
fn exif_in_text((kind, data): (&[u8; 4], &[u8])) -> Option<Vec<u8>> {
    let keywords = [b"Raw profile type exif\0", b"Raw profile type APP1\0"];
    let data = keywords.iter().find_map(|keyword| data.strip_prefix(*keyword))?;
    let inflate = |data| {
        miniz_oxide::inflate::decompress_to_vec_zlib_with_limit(data, 2 * MOST_EXIF_BYTES)
            .unwrap_or_else(|partial| partial.output)
    };
    let text: Cow<[u8]> = match (kind, data) {
        (b"tEXt", text) | (b"iTXt", [0, _, 0, 0, text @ ..]) => text.into(),
        (b"zTXt", [0, packed @ ..]) | (b"iTXt", [1, 0, 0, 0, packed @ ..]) => {
            inflate(packed).into()
        }
        _ => return None,
    };
    let lines = text.splitn(4, |&byte| byte == b'\n').nth(3)?;
    let digits = lines.iter().filter_map(|&byte| char::from(byte).to_digit(16));
    let digits: Vec<u8> = digits.take(2 * MOST_EXIF_BYTES).map(|digit| digit as u8).collect();
    Some(digits.as_chunks().0.iter().map(|&[high, low]| high << 4 | low).collect())
}
