//! Runs a chain on the host: a row at a time, in floats, within the first-level cache.

mod blur;
mod prepare;
mod resample;
mod store;

use std::ops::Range;

use super::{
    amount::Sample,
    chain::{Chain, FUSED},
    recipe::Recipe,
    rows::Row,
};
use crate::{
    ops::CpuCall,
    pool::Work,
    tensor::{
        DType,
        ragged::{self, Entry, VIEW_ALIGNMENT, View},
    },
};
use blur::Blur;
use resample::Resampler;
pub(super) use store::Store;

/// Rows in a task, when there are too few pictures to go round.
const BAND_ROWS: usize = 64;

/// Interleaved pixels, row after row.
#[derive(Clone, Copy)]
pub(super) struct Pixels<'a> {
    pub bytes: &'a [u8],
    pub width: usize,
    pub channels: usize,
}

/// Follows `recipe` for some of its rows.
pub(super) fn render(from: Pixels, recipe: &Recipe, rows: Range<usize>, store: &mut Store) {
    let [height, width] = recipe.axes.map(|axis| axis.size as usize);
    if rows.is_empty() || width == 0 {
        return;
    }
    let mut resampler = Resampler::new(from, recipe);
    let mut blur = recipe.blur.as_ref().map(|taps| Blur::new(taps, [height, width], from.channels));
    let mut row = Row::new(width, from.channels);
    let mut make = |index: usize, row: &mut Row| {
        resampler.row(index, row);
        for tone in &recipe.before_blur {
            tone(row);
        }
    };
    for index in rows {
        match &mut blur {
            Some(blur) => blur.row(index, &mut row, &mut make),
            None => make(index, &mut row),
        }
        for tone in &recipe.after_blur {
            tone(&mut row);
        }
        store.push(&row);
    }
}

/// A picture of the input, less any views that a damaged table gives it.
fn picture(chain: &Chain, tensor: &[u8], shape: &[usize], index: usize) -> Entry {
    let area = shape[1] * shape[2];
    if !chain.input.is_ragged() {
        let size = [shape[1] as u32, shape[2] as u32];
        let offset = (index * area * shape[3]) as u64;
        return Entry::new(size, &[View { offset, ..View::whole(size) }]);
    }
    let mut entry = ragged::entry(tensor, index);
    let is_sound = |view: &&View| {
        (1..=area as u64).contains(&view.area()) && view.pixels(tensor, shape[3]).is_some()
    };
    entry.view_count = entry.views().iter().take_while(is_sound).count() as u64;
    entry
}

pub(super) fn run(chain: &Chain, call: &CpuCall) {
    let inputs: Vec<&[u8]> = (0..chain.inputs).map(|position| call.input(position)).collect();
    let keys: &[u64] = chain.keys.map_or(&[], |position| call.input(position));
    let shape = call.input_shape(0);
    let channels = chain.output.shape[3].max() as usize;
    let dtype = chain.normalize.map_or(DType::U8, |normalize| normalize.dtype);
    let is_ragged = chain.output.is_ragged();
    let table_bytes = if is_ragged { ragged::table_bytes(shape[0]) } else { 0 };
    let output = call.output::<u8>(0);
    if output.is_empty() {
        return;
    }
    let (table, mut free) = output.split_at_mut(table_bytes);

    let (mut recipes, mut entries, mut offset) = (Vec::new(), Vec::new(), table_bytes);
    for index in 0..shape[0] {
        let sample = Sample { index, key: keys.get(index).copied().unwrap_or(0), inputs: &inputs };
        let (recipe, view, mut made) =
            chain.prepare(&picture(chain, inputs[0], shape, index), sample);
        let bytes = made.views[0].area() as usize * channels * dtype.size();
        let padded = if is_ragged { bytes.next_multiple_of(VIEW_ALIGNMENT) } else { bytes };
        made.views[0].offset = offset as u64;
        offset += padded;
        entries.extend(is_ragged.then_some(made));
        let bytes_read = view.pixels(inputs[0], shape[3]).unwrap_or(&[]);
        let from = Pixels { bytes: bytes_read, width: view.size[1] as usize, channels: shape[3] };
        recipes.push((recipe, from, bytes, padded));
    }
    if is_ragged {
        ragged::write_table(table, channels, &entries);
    }

    let band_rows = if shape[0] < 2 * call.pool.threads() { BAND_ROWS } else { usize::MAX };
    let (mut tasks, mut pixels) = (Vec::new(), 0);
    for (recipe, from, bytes, padded) in &recipes {
        let [height, width] = recipe.axes.map(|axis| axis.size as usize);
        let place = free.split_off_mut(..*padded).expect("each picture is within the bound");
        let mut store = Store::new(&mut place[..*bytes], width, channels, chain.normalize);
        for first in (0..height).step_by(band_rows) {
            let count = band_rows.min(height - first);
            tasks.push((*from, recipe, first..first + count, store.split_off(count)));
        }
        pixels += height * width;
    }
    let ns_per_element = chain.host_ns_per_pixel() as f32;
    let work = Work { op: FUSED.name, dtype, elements: pixels, ns_per_element };
    call.pool.for_chunks(work, &mut tasks, 1, |_, tasks| {
        for (from, recipe, rows, store) in tasks {
            render(*from, recipe, rows.clone(), store);
        }
    });
}
