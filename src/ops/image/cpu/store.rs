//! Writes finished rows in the output's type and layout.

use half::{bf16, f16, slice::HalfFloatSliceExt};
use multiversion::multiversion;

use crate::ops::image::rows::{ROUNDER, Row, prefetch};
use crate::{ops::image::effect::Normalize, tensor::DType};

/// The rows of one output picture that are still to be written.
pub(in crate::ops::image) struct Store<'a> {
    /// One for each channel, or one for all.
    planes: Vec<&'a mut [u8]>,
    /// Of a row in one of `planes`.
    row_bytes: usize,
    channels: usize,
    normalize: Option<Normalize>,
    floats: Vec<f32>,
}

impl<'a> Store<'a> {
    pub fn new(
        picture: &'a mut [u8],
        width: usize,
        channels: usize,
        normalize: Option<Normalize>,
    ) -> Self {
        let count = if normalize.is_some_and(|it| it.planar) { channels } else { 1 };
        let row_bytes = width * channels / count * normalize.map_or(1, |it| it.dtype.size());
        let planes = picture.chunks_mut((picture.len() / count).max(1)).collect();
        Self { planes, row_bytes, channels, normalize, floats: Vec::new() }
    }

    /// Takes the next `rows` rows.
    pub fn split_off(&mut self, rows: usize) -> Self {
        let bytes = rows * self.row_bytes;
        let planes = self.planes.iter_mut().filter_map(|it| it.split_off_mut(..bytes)).collect();
        Self { planes, floats: Vec::new(), ..*self }
    }

    pub(super) fn push(&mut self, row: &Row) {
        let interleaved = self.channels / self.planes.len();
        for (first, plane) in self.planes.iter_mut().enumerate() {
            let out = plane.split_off_mut(..self.row_bytes).expect("a place for each row");
            prefetch(&plane[..plane.len().min(self.row_bytes)]);
            let Some(Normalize { scale, bias, dtype, .. }) = self.normalize else {
                let byte = |_, value: f32| (value + ROUNDER).to_bits() as u8;
                return interleave(row, first, interleaved, out, byte);
            };
            let (scale, bias) = (&scale[first..][..interleaved], &bias[first..][..interleaved]);
            let mut terms = [[0.0; 2]; 4];
            for (to, (a, b)) in terms.iter_mut().zip(scale.iter().zip(bias)) {
                *to = [*a, *b];
            }
            let float =
                move |channel: usize, value: f32| value * terms[channel][0] + terms[channel][1];
            if dtype == DType::F32 {
                interleave(row, first, interleaved, bytemuck::cast_slice_mut(out), float);
                continue;
            }
            self.floats.resize(row.width * interleaved, 0.0);
            interleave(row, first, interleaved, &mut self.floats, float);
            if dtype == DType::F16 {
                bytemuck::cast_slice_mut::<_, f16>(out).convert_from_f32_slice(&self.floats);
            } else {
                to_bf16(&self.floats, bytemuck::cast_slice_mut(out));
            }
        }
    }
}

/// Writes `count` channels from `first` on, each value through `convert(channel - first, value)`.
#[multiversion(targets("x86_64+avx2"))]
fn interleave<T, F: Fn(usize, f32) -> T>(
    row: &Row,
    first: usize,
    count: usize,
    out: &mut [T],
    convert: F,
) {
    let plane = |channel: usize| row.plane(first + channel).iter().copied();
    match count {
        1 => {
            for (to, value) in out.iter_mut().zip(plane(0)) {
                *to = convert(0, value);
            }
        }
        3 => {
            let pixels = out.as_chunks_mut().0.iter_mut();
            for (((to, r), g), b) in pixels.zip(plane(0)).zip(plane(1)).zip(plane(2)) {
                *to = [convert(0, r), convert(1, g), convert(2, b)];
            }
        }
        _ => {
            let pixels = out.as_chunks_mut().0.iter_mut();
            for ((((to, r), g), b), a) in
                pixels.zip(plane(0)).zip(plane(1)).zip(plane(2)).zip(plane(3))
            {
                *to = [convert(0, r), convert(1, g), convert(2, b), convert(3, a)];
            }
        }
    }
}

#[multiversion(targets("x86_64+avx2"))]
fn to_bf16(values: &[f32], out: &mut [bf16]) {
    for (to, &value) in out.iter_mut().zip(values) {
        *to = bf16::from_f32(value);
    }
}
