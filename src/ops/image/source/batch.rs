//! Decodes a batch in parallel, straight into its packed tensor.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    path::Path,
    sync::atomic::Ordering,
};

use parking_lot::Mutex;

use super::{
    MAX_SIZE, READ, Reader,
    decode::{Decoded, File},
    views::Wishes,
};
use crate::{
    BoxError, limits,
    ops::{
        CpuCall, Execute, LastBatch, Op,
        image::{
            cpu::{self, Pixels, Store},
            geometry::Axis,
            recipe::Recipe,
            stage::Filter,
        },
    },
    pool::Work,
    tensor::{
        DType,
        ragged::{self, Entry, VIEW_ALIGNMENT, View},
    },
    user_code::guarded_log,
};

/// The unused end of the tensor, and its offset. Pictures land in the order that they finish.
struct Space<'a>(Mutex<(&'a mut [u8], usize)>);

impl<'a> Space<'a> {
    fn take(&self, view: &mut View, channels: usize) -> &'a mut [u8] {
        let bytes = view.area() as usize * channels;
        let (free, offset) = &mut *self.0.lock();
        let place = free.split_off_mut(..bytes.next_multiple_of(VIEW_ALIGNMENT));
        let place = place.expect("each picture's views are within the bound");
        view.offset = *offset as u64;
        *offset += place.len();
        &mut place[..bytes]
    }
}

impl Execute for Reader {
    fn run(&self, call: &CpuCall) -> Result<(), BoxError> {
        let source = call.source.ok_or("no folder of pictures was given")?;
        let (samples, spec) = (source.batch(call.iteration), source.spec());
        let table_bytes = ragged::table_bytes(self.spec.batch);
        let (table, free) = call.output::<u8>(0).split_at_mut(table_bytes);
        let space = Space(Mutex::new((free, table_bytes)));

        // Padding repeats the last sample, whose pixels are stored once.
        let runs = samples.chunk_by(|one, other| (one.key, one.path) == (other.key, other.path));
        let mut tasks: Vec<_> = runs.map(|run| (run, None)).collect();
        let ns_per_element = (self.cost_us(false) * 1000.0 / self.spec.batch as f64) as f32;
        let work = Work { op: READ.name, dtype: DType::U8, elements: tasks.len(), ns_per_element };
        call.pool.for_chunks(work, &mut tasks, 1, |_, tasks| {
            for (run, result) in tasks {
                *result = Some(self.read(run[0].path, run[0].key, &space));
            }
        });

        let mut kept = Vec::new();
        for (run, result) in tasks {
            let path = run[0].path;
            match result.expect("the loop covers every task") {
                Ok(entry) => kept.extend(run.iter().map(|sample| (entry, sample))),
                Err(cause) if spec.skip_broken => source.note_skipped(path, &cause),
                Err(cause) => return Err(format!("cannot read {}: {cause}", path.display()).into()),
            }
        }
        if let (LastBatch::Pad, Some(&last)) = (spec.last_batch, kept.last()) {
            kept.resize(samples.len(), last);
        }
        let (labels, keys) = (call.output::<i64>(1), call.output::<u64>(2));
        for (index, (_, sample)) in kept.iter().enumerate() {
            (labels[index], keys[index]) = (sample.label, sample.key);
        }
        let entries: Vec<Entry> = kept.iter().map(|&(entry, _)| entry).collect();
        ragged::write_table(table, self.channels, &entries);
        call.samples_read.set(Some(entries.len()));
        Ok(())
    }
}

impl Reader {
    fn read(&self, path: &Path, key: u64, space: &Space) -> Result<Entry, BoxError> {
        if std::fs::metadata(path)?.len() > limits::FILE_BYTES {
            return Err(format!("the file has more than {} bytes", limits::FILE_BYTES).into());
        }
        let bytes = std::fs::read(path)?;
        // One file that trips a decoder should not stop the runtime for good.
        let (wishes, decoded) = catch_unwind(AssertUnwindSafe(|| self.decode(&bytes, key)))
            .map_err(|_| "the decoder failed on its contents")??;

        let (size, channels) = (wishes.size, self.channels);
        let from =
            Pixels { bytes: &decoded.pixels, width: decoded.view.size[1] as usize, channels };
        if wishes.can_keep(&decoded.view) {
            let mut view = decoded.view;
            space.take(&mut view, channels).copy_from_slice(from.bytes);
            return Ok(Entry::new(size, &[view]));
        }
        if wishes.loses_detail && !self.has_warned.swap(true, Ordering::Relaxed) {
            guarded_log!(
                Warn,
                "{} ({} x {}), and any like it, is scaled down to fit; raise the source's \
                 `{MAX_SIZE}` to keep its detail",
                path.display(),
                size[1],
                size[0],
            );
        }
        let mut views = Vec::new();
        for (mut view, filter) in wishes.views {
            let place = space.take(&mut view, channels);
            cut(from, &decoded.view, &view, filter, place);
            views.push(view);
        }
        Ok(Entry::new(size, &views))
    }

    fn decode(&self, bytes: &[u8], key: u64) -> Result<(Wishes, Decoded), BoxError> {
        let file = File::open(bytes, self.channels, self.max_pixels)?;
        let wishes = Wishes::new(self, file.size(), key);
        let decoded = file.decode(wishes.region, wishes.reduction)?;
        Ok((wishes, decoded))
    }
}

/// Resamples the view `wanted` out of `decoded`.
fn cut(from: Pixels, decoded: &View, wanted: &View, filter: Filter, place: &mut [u8]) {
    let axes = [0, 1].map(|index| {
        let (start, scale, clip) = (wanted.origin[index], wanted.step[index], decoded.span(index));
        Axis { start, scale, clip, ..Axis::whole(wanted.size[index]) }.within(decoded, index)
    });
    let [height, width] = wanted.size.map(|side| side as usize);
    let mut store = Store::new(place, width, from.channels, None);
    cpu::render(from, &Recipe::resample(axes, filter), 0..height, &mut store);
}
