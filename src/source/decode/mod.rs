//! Decodes a region of a JPEG or PNG file, whatever the file is called.

mod orientation;

use std::io::Cursor;

use orientation::Orientation;
use zune_jpeg::{
    JpegDecoder, JpegScale, SampleRatios, ScanlineReadStatus,
    zune_core::{bytestream::ZCursor, colorspace::ColorSpace, options::DecoderOptions},
};

use crate::{BoxError, tensor::ragged::View};

const JPEG_START: &[u8] = b"\xff\xd8";
const JPEG_END: &[u8] = b"\xff\xd9";
const PNG_START: &[u8] = b"\x89PNG";
const ENDS_EARLY: &str = "the file ends before the picture does";
/// Rows that hold the tallest stripe that the JPEG decoder gives at once.
const STRIPE_ROWS: usize = 36;

type Jpeg<'a> = JpegDecoder<ZCursor<&'a [u8]>>;

/// `[first, end]` on each axis, in pixels of the real picture.
pub(crate) type Rectangle = [[u32; 2]; 2];

/// Part of a picture.
pub(crate) struct Decoded {
    pub pixels: Vec<u8>,
    pub view: View,
}

/// A file whose header has been read.
pub(crate) struct File<'a> {
    format: Format<'a>,
    /// As stored, before it is turned upright.
    size: [u32; 2],
    orientation: Orientation,
    channels: usize,
}

enum Format<'a> {
    Jpeg(Box<Jpeg<'a>>),
    Png(Box<png::Reader<Cursor<&'a [u8]>>>),
}

impl<'a> File<'a> {
    pub fn open(bytes: &'a [u8], channels: usize, max_pixels: u64) -> Result<Self, BoxError> {
        let check = |[height, width]: [u32; 2]| match u64::from(height) * u64::from(width) {
            0 => Err("the picture has no pixels".to_owned()),
            pixels if pixels > max_pixels => Err(format!(
                "the picture is {width} x {height}, past the limit of {max_pixels} pixels \
                 (the source's `max_pixels`)"
            )),
            _ => Ok([height, width]),
        };
        if bytes.starts_with(JPEG_START) {
            // Stray bytes between headers are common and harmless, so only scans are read strictly.
            let options = DecoderOptions::default().set_strict_mode(false);
            let options = options.set_max_width(usize::MAX).set_max_height(usize::MAX);
            let mut decoder = Box::new(JpegDecoder::new_with_options(ZCursor::new(bytes), options));
            decoder.decode_headers().map_err(damaged)?;
            let (width, height) = decoder.dimensions().unwrap_or_default();
            let size = check([height as u32, width as u32])?;
            let scans = decoder.inner_reader().position().map_or(0, |position| position as usize);
            // Decoding stops at the region's last row, and so would not notice a cut below it.
            if !bytes[scans.min(bytes.len())..].windows(2).rev().any(|pair| pair == JPEG_END) {
                return Err(ENDS_EARLY.into());
            }
            let orientation = Orientation::from_exif(decoder.exif().map(Vec::as_slice));
            Ok(Self { format: Format::Jpeg(decoder), size, orientation, channels })
        } else if bytes.starts_with(PNG_START) {
            let mut decoder = png::Decoder::new(Cursor::new(bytes));
            decoder.set_transformations(png::Transformations::normalize_to_color8());
            decoder.set_ignore_text_chunk(true);
            decoder.set_ignore_iccp_chunk(true);
            let header = decoder.read_header_info()?;
            let size = check([header.height, header.width])?;
            let reader = Box::new(decoder.read_info()?);
            let orientation = Orientation::from_exif(reader.info().exif_metadata.as_deref());
            Ok(Self { format: Format::Png(reader), size, orientation, channels })
        } else if bytes.is_empty() {
            Err("the file is empty".into())
        } else {
            Err("the file is neither a JPEG nor a PNG".into())
        }
    }

    /// Of the upright picture.
    pub fn size(&self) -> [u32; 2] {
        self.orientation.turn(self.size)
    }

    /// At least `region` of the upright picture, scaled down by `reduction` if that is cheap.
    pub fn decode(self, region: Rectangle, reduction: u32) -> Result<Decoded, BoxError> {
        let region = self.orientation.in_file(region, self.size);
        let part = match self.format {
            Format::Jpeg(mut jpeg) => decode_jpeg(&mut jpeg, region, reduction, self.channels)?,
            Format::Png(mut reader) => {
                let mut all =
                    vec![0; reader.output_buffer_size().ok_or("the picture is too large")?];
                let frame = reader.next_frame(&mut all)?;
                if [frame.height, frame.width] != self.size {
                    return Err("the first frame is smaller than the picture".into());
                }
                let window = Window::new(region, 1, self.channels);
                window.of(&all, frame.width as usize, frame.color_type.samples())
            }
        };
        Ok(self.orientation.upright(part, self.size, self.channels))
    }
}

fn damaged(error: zune_jpeg::errors::DecodeErrors) -> BoxError {
    if error.is_recoverable_eof() {
        return ENDS_EARLY.into();
    }
    format!("the JPEG is damaged or unsupported: {}", error.to_string().trim().trim_matches('"'))
        .into()
}

fn decode_jpeg(
    jpeg: &mut Jpeg,
    region: Rectangle,
    reduction: u32,
    channels: usize,
) -> Result<Decoded, BoxError> {
    let has_luma = matches!(jpeg.input_colorspace(), Some(ColorSpace::YCbCr | ColorSpace::Luma));
    let space = if channels == 1 && has_luma { ColorSpace::Luma } else { ColorSpace::RGB };
    jpeg.set_options(jpeg.options().set_strict_mode(true).jpeg_set_out_colorspace(space));
    let given = space.num_components();

    // Colour that is subsampled along one axis only would be scaled down along it twice over.
    let reduction = match jpeg.info().map(|info| info.sample_ratio) {
        Some(SampleRatios::None | SampleRatios::HV) => reduction,
        Some(SampleRatios::H | SampleRatios::V) => reduction / 2,
        _ => 1,
    };
    let scale = match reduction {
        2 => Some(JpegScale::Half),
        4 => Some(JpegScale::Quarter),
        8 => Some(JpegScale::Eighth),
        _ => None,
    };
    if let Some(scale) = scale
        && let Some((width, height)) = jpeg.scaled_dimensions(scale)
    {
        let mut all = vec![0; height * width * given];
        jpeg.decode_scaled_into(scale, &mut all).map_err(damaged)?;
        return Ok(Window::new(region, reduction, channels).of(&all, width, given));
    }

    let row_bytes = jpeg.dimensions().map_or(0, |(width, _)| width * given);
    let (mut window, mut stripe) =
        (Window::new(region, 1, channels), vec![0; STRIPE_ROWS * row_bytes]);
    let mut session = jpeg.scanline_output();
    while session.output_scanline() < window.rows.end {
        let first = session.output_scanline();
        match session.read_scanlines(&mut stripe, row_bytes).map_err(damaged)? {
            ScanlineReadStatus::RowsProcessed { rows } if rows > 0 => {
                window.take(first, &stripe[..rows * row_bytes], row_bytes, given);
            }
            _ => return Err(ENDS_EARLY.into()),
        }
    }
    Ok(window.part)
}

/// Collects a region from rows as they are decoded.
struct Window {
    rows: std::ops::Range<usize>,
    columns: std::ops::Range<usize>,
    channels: usize,
    part: Decoded,
}

impl Window {
    fn new(region: Rectangle, reduction: u32, channels: usize) -> Self {
        let spans = region.map(|[first, end]| first / reduction..end.div_ceil(reduction));
        let view = View {
            offset: 0,
            size: spans.each_ref().map(|span| span.end - span.start),
            origin: spans.each_ref().map(|span| f64::from(span.start * reduction)),
            step: [reduction.into(); 2],
        };
        let [rows, columns] = spans.map(|span| span.start as usize..span.end as usize);
        let pixels = Vec::with_capacity(view.area() as usize * channels);
        Self { rows, columns, channels, part: Decoded { pixels, view } }
    }

    fn of(mut self, picture: &[u8], width: usize, given: usize) -> Decoded {
        self.take(0, picture, width * given, given);
        self.part
    }

    /// Takes what it needs of rows from number `first` on, whose pixels have `given` channels:
    /// grey or RGB, and perhaps alpha.
    fn take(&mut self, first: usize, rows: &[u8], row_bytes: usize, given: usize) {
        let numbered = (first..).zip(rows.chunks_exact(row_bytes));
        for (_, row) in numbered.filter(|(number, _)| self.rows.contains(number)) {
            let (row, out) =
                (&row[self.columns.start * given..self.columns.end * given], &mut self.part.pixels);
            let pixels = row.chunks_exact(given);
            match (given, self.channels) {
                (1, 1) | (3, 3) => out.extend_from_slice(row),
                (2, 1) => out.extend(pixels.map(|pixel| pixel[0])),
                (_, 1) => out.extend(pixels.map(luma)),
                (1 | 2, _) => out.extend(pixels.flat_map(|pixel| [pixel[0]; 3])),
                _ => out.extend(pixels.flat_map(|pixel| [pixel[0], pixel[1], pixel[2]])),
            }
        }
    }
}

fn luma(pixel: &[u8]) -> u8 {
    let [r, g, b] = [pixel[0], pixel[1], pixel[2]].map(u32::from);
    ((299 * r + 587 * g + 114 * b + 500) / 1000) as u8
}
