//! EXIF orientation: from a picture as its file stores it to the picture upright.

use super::{Decoded, Rectangle};

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Orientation {
    /// Which of the file's axes run backwards.
    mirrors: [bool; 2],
    /// Whether the file's rows are the upright picture's columns.
    transposes: bool,
}

impl Orientation {
    /// Missing or damaged metadata leaves a picture as it is stored.
    pub fn from_exif(exif: Option<&[u8]>) -> Self {
        let read = |bytes: &[u8]| {
            let parsed = exif::Reader::new().continue_on_error(true).read_raw(bytes.to_vec());
            let fields = parsed.or_else(|error| error.distill_partial_result(drop)).ok()?;
            fields.get_field(exif::Tag::Orientation, exif::In::PRIMARY)?.value.get_uint(0)
        };
        let code = exif.and_then(read).unwrap_or(1);
        let mirrors = [matches!(code, 3 | 4 | 6 | 7), matches!(code, 2 | 3 | 7 | 8)];
        Self { mirrors, transposes: matches!(code, 5..=8) }
    }

    /// From the file's axes to the upright ones, or back.
    pub fn turn<T>(self, [first, second]: [T; 2]) -> [T; 2] {
        if self.transposes { [second, first] } else { [first, second] }
    }

    /// Where an upright region lies in a file of `size`.
    pub fn in_file(self, region: Rectangle, size: [u32; 2]) -> Rectangle {
        let region = self.turn(region);
        [0, 1].map(|axis| match region[axis] {
            [first, end] if self.mirrors[axis] => [size[axis] - end, size[axis] - first],
            span => span,
        })
    }

    /// Turns part of a file of `size` upright.
    pub fn upright(self, part: Decoded, size: [u32; 2], channels: usize) -> Decoded {
        if self == Self::default() {
            return part;
        }
        let mut view = part.view;
        for axis in (0..2).filter(|&axis| self.mirrors[axis]) {
            view.origin[axis] = f64::from(size[axis]) - part.view.span(axis)[1];
        }
        (view.size, view.origin) = (self.turn(view.size), self.turn(view.origin));
        let stored = part.view.size.map(|side| side as usize);
        let pixels = match channels {
            1 => self.reorder::<1>(&part.pixels, stored),
            _ => self.reorder::<3>(&part.pixels, stored),
        };
        Decoded { pixels, view }
    }

    fn reorder<const C: usize>(self, pixels: &[u8], stored: [usize; 2]) -> Vec<u8> {
        let (pixels, [height, width]) = (pixels.as_chunks::<C>().0, self.turn(stored));
        let along =
            |axis: usize, at: usize| if self.mirrors[axis] { stored[axis] - 1 - at } else { at };
        let mut upright = Vec::with_capacity(pixels.len());
        for y in 0..height {
            upright.extend((0..width).map(|x| {
                let [row, column] = self.turn([y, x]);
                pixels[along(0, row) * stored[1] + along(1, column)]
            }));
        }
        upright.into_flattened()
    }
}
