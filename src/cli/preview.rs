//! `run --preview`: a contact sheet of the pictures among one iteration's outputs.

mod colours;

use std::path::Path;

use half::{bf16, f16};
use streamplan::{BoxError, DType, Element, Outputs, Plan, Tensor};

use colours::Levels;

/// Pixels between pictures; outputs are twice as far apart.
const GAP: usize = 4;
const BACKGROUND: u8 = 32;
/// Pictures with a longer side are scaled down.
const LONGEST_SIDE: usize = 512;
/// Samples shown from each output.
const MOST_SAMPLES: usize = 64;

/// An output that holds pictures.
struct Pictures<'a> {
    name: &'a str,
    tensor: Tensor<'a>,
    samples: usize,
    height: usize,
    width: usize,
    channels: usize,
    channels_first: bool,
    /// Whether they are segmentation masks.
    has_classes: bool,
}

impl<'a> Pictures<'a> {
    fn of(plan: &Plan, (name, tensor): (&'a str, Tensor<'a>)) -> Option<Self> {
        let has_classes = match colours::maker(plan, name).as_deref() {
            Some("follow_geometry") => return None,
            maker => maker == Some("follow_masks"),
        };
        let (samples, sides) = match *tensor.shape() {
            [samples, height, width] if has_classes => {
                (samples.min(MOST_SAMPLES), [height, width, 1])
            }
            [samples, a, b, c] => (samples.min(MOST_SAMPLES), [a, b, c]),
            [a, b, c] => (1, [a, b, c]),
            _ => return None,
        };
        let (height, width, channels, channels_first) = match sides {
            [channels @ (1 | 3 | 4), height, width] if width > 4 => (height, width, channels, true),
            [height, width, channels @ (1 | 3 | 4)] => (height, width, channels, false),
            _ => return None,
        };
        // Wider integers are labels or indices.
        let has_levels = !matches!(tensor.dtype(), DType::I32 | DType::U32 | DType::I64);
        ((has_levels || has_classes) && samples * height * width > 0).then_some(Self {
            name,
            tensor,
            samples,
            height,
            width,
            channels,
            channels_first,
            has_classes,
        })
    }

    /// How many pixels along each side become one.
    fn shrink(&self) -> usize {
        self.height.max(self.width).div_ceil(LONGEST_SIDE)
    }

    /// The height and width of one picture on the sheet.
    fn tile(&self) -> [usize; 2] {
        [self.height, self.width].map(|side| side.div_ceil(self.shrink()))
    }

    fn values(&self) -> streamplan::Result<Vec<f32>> {
        match self.tensor.dtype() {
            DType::I8 => self.read(|value: i8| value.into()),
            DType::I16 => self.read(|value: i16| value.into()),
            DType::U16 => self.read(|value: u16| value.into()),
            DType::I32 => self.read(|value: i32| value as f32),
            DType::I64 => self.read(|value: i64| value as f32),
            DType::F16 => self.read(f16::to_f32),
            DType::BF16 => self.read(bf16::to_f32),
            DType::F32 => self.read(|value: f32| value),
            DType::F64 => self.read(|value: f64| value as f32),
            _ => self.read(|value: u8| value.into()),
        }
    }

    fn read<T: Element>(&self, widen: fn(T) -> f32) -> streamplan::Result<Vec<f32>> {
        let shown = self.samples * self.height * self.width * self.channels;
        Ok(self.tensor.to_vec()?.into_iter().take(shown).map(widen).collect())
    }

    /// One channel of a tile's pixel: the mean of the values under it.
    fn value(&self, values: &[f32], sample: usize, channel: usize, [y, x]: [usize; 2]) -> f32 {
        let (area, shrink) = (self.height * self.width, self.shrink());
        let (step, plane) = if self.channels_first { (1, area) } else { (self.channels, 1) };
        let values = &values[sample * area * self.channels + channel * plane..];
        let under = |at: usize, side: usize| at * shrink..side.min((at + 1) * shrink);
        let (rows, columns) = (under(y, self.height), under(x, self.width));
        if self.has_classes {
            return values[rows.start * self.width + columns.start];
        }
        let count = rows.len() * columns.len();
        let pixels = rows.flat_map(|row| columns.clone().map(move |it| row * self.width + it));
        pixels.map(|pixel| values[pixel * step]).sum::<f32>() / count as f32
    }
}

/// RGB rows that grow downwards.
struct Sheet {
    width: usize,
    pixels: Vec<[u8; 3]>,
}

impl Sheet {
    /// Adds rows of tiles. A fourth channel is left out.
    fn add(&mut self, plan: &Plan, pictures: &Pictures) -> streamplan::Result<()> {
        let values = pictures.values()?;
        let levels = Levels::of(plan, pictures.name, pictures.tensor.dtype(), &values);
        let [height, width] = pictures.tile();
        let (across, top) =
            ((self.width - GAP) / (width + GAP), self.pixels.len() / self.width + GAP);
        let bottom = top + pictures.samples.div_ceil(across) * (height + GAP);
        self.pixels.resize(bottom * self.width, [BACKGROUND; 3]);
        for sample in 0..pictures.samples {
            let (top, left) =
                (top + sample / across * (height + GAP), GAP + sample % across * (width + GAP));
            for (y, x) in (0..height).flat_map(|y| (0..width).map(move |x| (y, x))) {
                let value = |channel| pictures.value(&values, sample, channel, [y, x]);
                let channels = [0, 1, 2].map(|colour| colour % pictures.channels);
                self.pixels[(top + y) * self.width + left + x] = match pictures.has_classes {
                    true => colours::of_class(value(0)),
                    false => channels.map(|channel| levels.shade(channel, value(channel))),
                };
            }
        }
        Ok(())
    }

    fn to_png(&self) -> Result<Vec<u8>, BoxError> {
        let mut file = Vec::new();
        let height = self.pixels.len() / self.width;
        let mut encoder = png::Encoder::new(&mut file, self.width.try_into()?, height.try_into()?);
        encoder.set_color(png::ColorType::Rgb);
        encoder.set_compression(png::Compression::Fast);
        let mut writer = encoder.write_header()?;
        writer.write_image_data(self.pixels.as_flattened())?;
        writer.finish()?;
        Ok(file)
    }
}

/// Writes a PNG file with a block of tiles for each output that holds pictures.
/// The plan gives normalized pictures their true colours back.
pub fn save(plan: &Plan, outputs: &Outputs, path: &Path) -> Result<(), BoxError> {
    let all: Vec<Pictures> =
        outputs.iter().filter_map(|output| Pictures::of(plan, output)).collect();
    if all.is_empty() {
        let found =
            outputs.iter().map(|(name, it)| format!("`{name}` is {}{:?}", it.dtype(), it.shape()));
        return Err(format!(
            "--preview needs an output with pictures: U8 or floating point, [N, H, W, C] or \
             [N, C, H, W], with 1, 3 or 4 channels{}",
            found.take(8).map(|output| format!("; {output}")).collect::<String>()
        )
        .into());
    }
    // About square, and a whole number of the widest tiles across.
    let cells = || all.iter().map(|it| (it.samples, it.tile().map(|side| side + GAP)));
    let area: usize = cells().map(|(samples, [height, width])| samples * height * width).sum();
    let (widest, samples) = cells().map(|(n, [_, width])| (width, n)).max().unwrap_or((1, 1));
    let width =
        area.isqrt().div_ceil(widest).min(samples).next_power_of_two().min(samples) * widest + GAP;
    let mut sheet = Sheet { width, pixels: Vec::new() };
    for pictures in &all {
        sheet.add(plan, pictures)?;
    }
    crate::destinations::write(path, &sheet.to_png()?)
}
