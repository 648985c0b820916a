//! Decodes a mask without turning its indices into colours.

use std::io::Cursor;

use crate::{
    BoxError,
    source::decode::{memory, png::with_end},
};

/// A class for each pixel, packed as in the file.
pub(crate) struct Mask {
    bytes: Vec<u8>,
    row_bytes: usize,
    bits: usize,
}

impl Mask {
    pub(super) fn decode(
        file: &[u8],
        [height, width]: [u32; 2],
        most: u16,
    ) -> Result<Self, BoxError> {
        if !file.starts_with(b"\x89PNG\r\n\x1a\n") {
            return Err("it is not a PNG file".into());
        }
        let damaged = |_| "the PNG is damaged, or ends before the mask does";
        let mut decoder = png::Decoder::new(Cursor::new(with_end(file)?));
        decoder.set_ignore_text_chunk(true);
        decoder.set_ignore_iccp_chunk(true);
        let header = decoder.read_header_info().map_err(damaged)?;
        if [header.height, header.width] != [height, width] {
            let (own_width, own_height) = header.size();
            let sizes =
                format!("it is {own_width} x {own_height}, and the picture {width} x {height}");
            let is_turned = [own_width, own_height] == [height, width];
            let hint = if is_turned { " once its EXIF orientation is applied" } else { "" };
            return Err(format!("{sizes}{hint}").into());
        }
        if !matches!(header.color_type, png::ColorType::Indexed | png::ColorType::Grayscale) {
            return Err("it has colours or alpha, but a mask has a palette or is grey".into());
        }
        let mut reader = decoder.read_info().map_err(damaged)?;
        let mut bytes =
            memory::zeroed(reader.output_buffer_size().ok_or("it is too large")? as u64)?;
        let frame = reader.next_frame(&mut bytes).map_err(damaged)?;
        if [frame.height, frame.width] != [height, width] {
            return Err("its first frame is smaller than the picture".into());
        }
        let bits = frame.bit_depth as usize;
        if bits == 16 && bytes.as_chunks().0.iter().any(|&class| u16::from_be_bytes(class) > most) {
            return Err(
                format!("it has a class above {most}; give `read_masks` a wider `dtype`").into()
            );
        }
        Ok(Self { bytes, row_bytes: frame.line_size, bits })
    }

    pub fn at(&self, column: usize, row: usize) -> u16 {
        let (bytes, bit) = (&self.bytes[row * self.row_bytes..], column * self.bits);
        match self.bits {
            8 => bytes[column].into(),
            16 => u16::from_be_bytes([bytes[2 * column], bytes[2 * column + 1]]),
            bits => u16::from(bytes[bit / 8] >> (8 - bits - bit % 8)) & ((1 << bits) - 1),
        }
    }
}
