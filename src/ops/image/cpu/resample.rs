//! Makes output rows from a source: down the columns first, then along the row.

use std::ops::Range;

use multiversion::multiversion;

use super::Pixels;
use crate::ops::image::rows::{self, Row, level};
use crate::ops::image::{
    geometry::{Axis, Filter},
    recipe::Recipe,
};

/// Filters up to this long run in unrolled loops.
const UNROLLED_TAPS: usize = 8;

/// Replaces `weights` by those of output pixel `index`, and returns the first source pixel.
fn taps(axis: &Axis, filter: Filter, index: usize, weights: &mut Vec<f32>) -> usize {
    let [low, high] = axis.clip;
    let centre = (axis.start + axis.scale * (index as f64 + 0.5)).max(low).min(high);
    weights.clear();
    if filter == Filter::Nearest {
        weights.push(1.0);
        return centre.min(high - 1.0) as usize;
    }
    // The cap matters only for a damaged table, which could make each pixel read the whole source.
    let cap = (high - low + 2.0) / (axis.shown[1] - axis.shown[0]) as f64;
    let spread = axis.scale.abs().min(cap).max(1.0);
    let reach = filter.radius() * spread;
    let first = (centre - reach + 0.5).max(low) as usize;
    let end = (centre + reach - 0.5).min(high);
    let (offset, narrowing) = ((first as f64 + 0.5 - centre) as f32, (1.0 / spread) as f32);
    weights.extend((first..).take_while(|&pixel| (pixel as f64) < end).map(|pixel| {
        let x = (((pixel - first) as f32 + offset) * narrowing).abs();
        match filter {
            Filter::Cubic if x < 1.0 => (1.5 * x - 2.5) * x * x + 1.0,
            Filter::Cubic => ((2.5 - 0.5 * x) * x - 4.0) * x + 2.0,
            Filter::Bilinear | Filter::Nearest => 1.0 - x,
        }
    }));
    let share = 1.0 / weights.iter().sum::<f32>();
    for weight in weights.iter_mut() {
        *weight *= share;
    }
    first
}

/// The taps of all shown columns.
#[derive(Default)]
struct Columns {
    /// Each column's first value in the line.
    starts: Vec<usize>,
    /// Where each column's weights end.
    ends: Vec<usize>,
    weights: Vec<f32>,
    /// Set if zeros pad all columns to this many weights.
    unrolled: Option<usize>,
    /// The source columns that any of them reads.
    read: Range<usize>,
}

impl Columns {
    fn new(axis: &Axis, filter: Filter, channels: usize) -> Self {
        let (mut all, mut weights, mut longest) = (Self::default(), Vec::new(), 0);
        for index in axis.shown[0] as usize..axis.shown[1] as usize {
            let first = taps(axis, filter, index, &mut weights);
            longest = longest.max(weights.len());
            all.read.end = all.read.end.max(first + weights.len());
            all.starts.push(first);
            all.weights.extend(&weights);
            all.ends.push(all.weights.len());
        }
        all.read.start = all.starts.iter().copied().min().unwrap_or(0);
        for start in &mut all.starts {
            *start = (*start - all.read.start) * channels;
        }
        if (1..=UNROLLED_TAPS).contains(&longest) {
            let (mut padded, mut start) = (vec![0.0; longest * all.ends.len()], 0);
            for (column, &end) in padded.chunks_exact_mut(longest).zip(&all.ends) {
                column[..end - start].copy_from_slice(&all.weights[start..end]);
                start = end;
            }
            (all.weights, all.unrolled) = (padded, Some(longest));
        }
        all
    }

    fn apply<const C: usize>(&self, line: &[f32], out: &mut [[f32; 4]]) {
        let (starts, weights) = (&self.starts[..], &self.weights[..]);
        match self.unrolled {
            Some(1) => gather::<C, 1>(line, starts, weights, out),
            Some(2) => gather::<C, 2>(line, starts, weights, out),
            Some(3) => gather::<C, 3>(line, starts, weights, out),
            Some(4) => gather::<C, 4>(line, starts, weights, out),
            Some(5) => gather::<C, 5>(line, starts, weights, out),
            Some(6) => gather::<C, 6>(line, starts, weights, out),
            Some(7) => gather::<C, 7>(line, starts, weights, out),
            Some(8) => gather::<C, 8>(line, starts, weights, out),
            _ => gather_any::<C>(line, self, out),
        }
    }
}

/// A weighted sum of pixels, as one vector. Lanes beyond `C` hold nothing of use.
#[inline(always)]
fn weigh<const C: usize>(line: &[f32], start: usize, weights: &[f32]) -> [f32; 4] {
    let values = &line[start..start + weights.len() * C + 4];
    let mut sum = [0.0; 4];
    for (tap, weight) in weights.iter().enumerate() {
        for lane in 0..4 {
            sum[lane] += values[tap * C + lane] * weight;
        }
    }
    sum
}

#[multiversion(targets("x86_64+avx2"))]
fn gather<const C: usize, const TAPS: usize>(
    line: &[f32],
    starts: &[usize],
    weights: &[f32],
    out: &mut [[f32; 4]],
) {
    for ((pixel, &start), weights) in out.iter_mut().zip(starts).zip(weights.as_chunks::<TAPS>().0)
    {
        *pixel = weigh::<C>(line, start, weights);
    }
}

#[multiversion(targets("x86_64+avx2"))]
fn gather_any<const C: usize>(line: &[f32], columns: &Columns, out: &mut [[f32; 4]]) {
    let mut first = 0;
    for ((pixel, &start), &end) in out.iter_mut().zip(&columns.starts).zip(&columns.ends) {
        *pixel = weigh::<C>(line, start, &columns.weights[first..end]);
        first = end;
    }
}

/// Rounds pixels to levels and packs each into a word, from which planes are cheap to take.
#[multiversion(targets("x86_64+avx2"))]
fn pack(values: &[f32], out: &mut [u8]) {
    for (byte, &value) in out.iter_mut().zip(values) {
        *byte = (level(value) + rows::ROUNDER).to_bits() as u8;
    }
}

#[multiversion(targets("x86_64+avx2"))]
fn unpack(pixels: &[u32], channel: usize, plane: &mut [f32]) {
    for (value, pixel) in plane.iter_mut().zip(pixels) {
        *value = (u32::from_le(*pixel) >> (8 * channel) & 0xff) as f32;
    }
}

pub(super) struct Resampler<'a> {
    from: Pixels<'a>,
    recipe: &'a Recipe,
    columns: Columns,
    weights: Vec<f32>,
    terms: Vec<(usize, f32)>,
    /// The source columns in use, blended down to one row.
    line: Vec<f32>,
    pixels: Vec<[f32; 4]>,
    packed: Vec<u32>,
}

impl<'a> Resampler<'a> {
    pub fn new(from: Pixels<'a>, recipe: &'a Recipe) -> Self {
        let columns = Columns::new(&recipe.axes[1], recipe.filter, from.channels);
        Self {
            from,
            recipe,
            weights: Vec::new(),
            terms: Vec::new(),
            line: vec![0.0; (columns.read.len() + UNROLLED_TAPS) * from.channels + 4],
            pixels: vec![[0.0; 4]; columns.starts.len()],
            packed: vec![u32::from_ne_bytes([recipe.fill; 4]); recipe.axes[1].size as usize],
            columns,
        }
    }

    pub fn row(&mut self, index: usize, row: &mut Row) {
        let ([vertical, horizontal], channels) = (&self.recipe.axes, self.from.channels);
        if !(vertical.shown[0]..vertical.shown[1]).contains(&(index as i64)) {
            return row.values.fill(self.recipe.fill.into());
        }
        let first = taps(vertical, self.recipe.filter, index, &mut self.weights);
        let read = &self.columns.read;
        let start = |row: usize| (row * self.from.width + read.start) * channels;
        self.terms.clear();
        self.terms.extend((first..).map(start).zip(self.weights.iter().copied()));
        let line = &mut self.line[..read.len() * channels];
        rows::blend(line, self.from.bytes, &self.terms);
        // The rows that the next output row adds; a flip goes up the source.
        for ahead in 0..(vertical.scale.abs() as usize + 1).min(UNROLLED_TAPS) {
            let below = first + self.terms.len() + ahead;
            let next = if vertical.scale < 0.0 { first.saturating_sub(ahead + 1) } else { below };
            rows::prefetch(
                self.from.bytes.get(start(next)..start(next) + line.len()).unwrap_or(&[]),
            );
        }
        match channels {
            1 => self.columns.apply::<1>(&self.line, &mut self.pixels),
            3 => self.columns.apply::<3>(&self.line, &mut self.pixels),
            _ => self.columns.apply::<4>(&self.line, &mut self.pixels),
        }
        let shown = &mut self.packed[horizontal.shown[0] as usize..];
        pack(self.pixels.as_flattened(), bytemuck::cast_slice_mut(shown));
        for (channel, plane) in row.values.chunks_exact_mut(row.stride).enumerate() {
            unpack(&self.packed, channel, plane);
        }
    }
}
