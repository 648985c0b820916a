//! A separable blur over a ring of the latest rows.

use crate::ops::image::rows::{self, Row};

/// Mirrors a position into `0..size`, without repeating the edge.
fn reflect(position: isize, size: usize) -> usize {
    if (0..size as isize).contains(&position) {
        return position as usize;
    }
    let period = (2 * size - 2).max(1);
    let folded = position.unsigned_abs() % period;
    if folded < size { folded } else { period - folded }
}

pub(super) struct Blur<'a> {
    height: usize,
    down: &'a [f32],
    across: Vec<(usize, f32)>,
    /// One plane with its mirrored margins.
    padded: Vec<f32>,
    /// Rows that are blurred across; row `i` is at `i % down.len()`.
    ring: Vec<f32>,
    next_row: usize,
    terms: Vec<(usize, f32)>,
}

impl<'a> Blur<'a> {
    pub fn new(taps: &'a [Vec<f32>; 2], [height, width]: [usize; 2], channels: usize) -> Self {
        let stride = width.next_multiple_of(rows::LANES);
        Self {
            height,
            down: &taps[0],
            across: taps[1].iter().copied().enumerate().collect(),
            padded: vec![0.0; stride + taps[1].len()],
            ring: vec![0.0; taps[0].len() * stride * channels],
            next_row: 0,
            terms: Vec::new(),
        }
    }

    /// Leaves blurred row `index` in `row`. Rows are asked for in order; `make` gives sharp ones.
    pub fn row(&mut self, index: usize, row: &mut Row, mut make: impl FnMut(usize, &mut Row)) {
        let (radius, length) = (self.down.len() / 2, row.values.len());
        let end = (index + radius + 1).min(self.height);
        for sharp in self.next_row.max(index.saturating_sub(radius))..end {
            make(sharp, row);
            self.blur_across(row, sharp % self.down.len() * length);
        }
        self.next_row = end;
        self.terms.clear();
        for (position, &weight) in (index as isize - radius as isize..).zip(self.down) {
            self.terms.push((reflect(position, self.height) % self.down.len() * length, weight));
        }
        rows::blend(&mut row.values, &self.ring, &self.terms);
        rows::map_in_place(&mut row.values, rows::level);
    }

    fn blur_across(&mut self, row: &Row, place: usize) {
        let (radius, width) = (self.across.len() / 2, row.width);
        for channel in 0..row.channels {
            let plane = row.plane(channel);
            self.padded[radius..][..width].copy_from_slice(plane);
            for step in 1..=radius {
                self.padded[radius - step] = plane[reflect(step as isize, width)];
                let beyond = width - 1 + step;
                let mirrored = (width - 1).abs_diff(step);
                self.padded[radius + beyond] = plane[reflect(mirrored as isize, width)];
            }
            let out = &mut self.ring[place + channel * row.stride..][..row.stride];
            rows::blend(out, &self.padded, &self.across);
        }
    }
}
