//! Decodes a region of a JPEG, PNG or WebP file, whatever the file is called.

mod failure;
mod format;
mod jpeg;
pub(crate) mod memory;
mod orientation;
pub(crate) mod png;
mod webp;
mod window;

pub(crate) use self::{
    failure::Failure,
    format::{Format, SIGNATURE_BYTES},
    window::Rectangle,
};
use self::{jpeg::Jpeg, orientation::Orientation, png::Png, webp::Webp, window::Window};
use crate::tensor::ragged::View;

/// A file whose header has been read.
pub(crate) struct File<'a> {
    decoder: Decoder<'a>,
    /// As stored, before it is turned upright.
    size: [u32; 2],
    orientation: Orientation,
    channels: usize,
}

enum Decoder<'a> {
    Jpeg(Jpeg<'a>),
    Png(Png<'a>),
    Webp(Box<Webp<'a>>),
}

impl<'a> File<'a> {
    pub fn open(bytes: &'a [u8], channels: usize, max_pixels: u64) -> Result<Self, Failure> {
        let decoder = match Format::of(bytes) {
            Format::Jpeg => Decoder::Jpeg(Jpeg::open(bytes)?),
            Format::Png => Decoder::Png(Png::open(bytes)?),
            Format::Webp => Decoder::Webp(Box::new(Webp::open(bytes)?)),
            Format::OtherPicture(name) => {
                return Err(Failure::Unsupported(format!("{name} picture")));
            }
            Format::OtherFile(what) => return Err(Failure::NoPicture(Some(what))),
            Format::Unknown if bytes.is_empty() => return Err(Failure::Empty),
            // Stray bytes after a JPEG's first marker are too weak a sign for a listing, but harmless.
            Format::Unknown if bytes.starts_with(b"\xff\xd8") => Decoder::Jpeg(Jpeg::open(bytes)?),
            Format::Unknown => return Err(Failure::NoPicture(None)),
        };
        let (size, exif) = match &decoder {
            Decoder::Jpeg(jpeg) => (jpeg.size(), jpeg.exif()),
            Decoder::Png(png) => (png.size, png.exif()),
            Decoder::Webp(webp) => (webp.size, webp.exif()),
        };
        match u64::from(size[0]) * u64::from(size[1]) {
            0 => Err(Failure::NoPixels),
            pixels if pixels > max_pixels => {
                Err(Failure::TooManyPixels { size, limit: max_pixels })
            }
            _ => Ok(Self { decoder, size, orientation: Orientation::from_exif(&exif), channels }),
        }
    }

    /// Takes the picture to be upright as it is stored.
    pub fn ignore_orientation(&mut self) {
        self.orientation = Orientation::default();
    }

    pub fn is_turned(&self) -> bool {
        self.orientation != Orientation::default()
    }

    /// Of the upright picture.
    pub fn size(&self) -> [u32; 2] {
        self.orientation.turn(self.size)
    }

    /// What [`decode`](Self::decode) gives: at least `region` of the upright picture, scaled down
    /// by `reduction` if that is cheap.
    pub fn view(&self, region: Rectangle, reduction: u32) -> View {
        self.orientation.upright_view(self.window(region, reduction).view(), self.size)
    }

    /// Fills `out` with the pixels of [`view`](Self::view).
    pub fn decode(
        mut self,
        region: Rectangle,
        reduction: u32,
        out: &mut [u8],
    ) -> Result<(), Failure> {
        let window = self.window(region, reduction);
        if !self.is_turned() {
            return self.decode_stored(&window, out);
        }
        memory::with_buffer(out.len() as u64, |stored| {
            self.decode_stored(&window, stored)?;
            match self.channels {
                1 => self.orientation.reorder::<1>(stored, window.size(), out),
                _ => self.orientation.reorder::<3>(stored, window.size(), out),
            }
            Ok(())
        })
    }

    fn window(&self, region: Rectangle, reduction: u32) -> Window {
        let can_reduce = matches!(&self.decoder, Decoder::Jpeg(jpeg) if jpeg.can_reduce());
        let reduction = if can_reduce { reduction } else { 1 };
        Window::new(self.orientation.in_file(region, self.size), reduction, self.channels)
    }

    fn decode_stored(&mut self, window: &Window, out: &mut [u8]) -> Result<(), Failure> {
        match &mut self.decoder {
            Decoder::Jpeg(jpeg) => jpeg.decode(window, out),
            Decoder::Png(png) => png.decode(window, out),
            Decoder::Webp(webp) => webp.decode(window, out),
        }
    }
}
