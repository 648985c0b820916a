//! The fork at an iteration's start and the join at its end.

use std::sync::Arc;

use super::Executor;
use crate::{
    Result,
    cuda::{Context, Event, EventKind, StreamRef},
    program::Memory,
    runtime::{
        io::{Binding, Upload},
        lower::{EventId, Lowered, SlotId},
        memory::{Consumer, Gpu},
    },
};

impl Executor {
    /// The caller's stream, if the iteration is launched there directly.
    pub(crate) fn direct_stream(&self, caller: Option<&Consumer>) -> Option<StreamRef> {
        if self.lowered.runs_on_any_stream { caller.map(|caller| caller.stream) } else { None }
    }

    /// Orders an iteration after all that it must follow: the caller's stream, the consumers of
    /// recycled buffers, uploads of inputs and, if `slot_is_busy`, the slot's last iteration.
    pub(crate) fn fork(
        &self,
        id: SlotId,
        slot_is_busy: bool,
        binding: &Binding,
        caller: Option<&Consumer>,
    ) -> Result<()> {
        let Some(gpu) = &self.allocator.gpu else { return Ok(()) };
        let Lowered { first_streams, slots: reuse, .. } = &self.lowered;
        let slot = &self.slots[id.0];
        let mut slot_waits: &[EventId] = &[];
        if slot_is_busy {
            self.wait_on_host(gpu, id, &reuse.host_waits)?;
            slot_waits = &reuse.stream_waits;
        }
        let direct_stream = self.direct_stream(caller);
        *slot.direct_stream.lock() = direct_stream;

        let mut producers: Vec<Consumer> = caller.into_iter().cloned().collect();
        for consumer in binding.blocks().flat_map(|block| block.consumers()) {
            if producers.iter().all(|known| known.stream != consumer.stream) {
                producers.push(consumer);
            }
        }
        producers.retain(|consumer| Some(consumer.stream) != direct_stream);
        let has_uploads = !binding.uploads.is_empty();
        let has_release_events = binding.blocks().any(|block| !block.release_events().is_empty());
        if slot_waits.is_empty() && producers.is_empty() && !has_uploads && !has_release_events {
            return Ok(());
        }

        let issuing = self.issuing.lock();
        let spare = issuing.as_ref().expect("a runtime with a GPU has a spare event");
        let _bound = gpu.context.bind()?;
        let follow_event = |event: &Event| -> Result<()> {
            for first in first_streams {
                direct_stream.unwrap_or(*self.streams[first.index()]).wait(event)?;
            }
            Ok(())
        };
        let follow_stream = |stream: StreamRef| {
            stream.record(spare)?;
            follow_event(spare)
        };

        for upload in &binding.uploads {
            for release in upload.to.release_events() {
                gpu.transfers.wait(release)?;
            }
            if let Some(peer) = upload.from.gpu().filter(|_| upload.from.memory == Memory::Device) {
                copy_from_peer(gpu, peer, upload, caller.is_some())?;
            } else {
                // SAFETY: the binding holds both blocks until the iteration has finished.
                unsafe { gpu.transfers.upload(upload.to.address, upload.source, upload.bytes) }?;
            }
        }
        if has_uploads && first_streams.is_empty() {
            // No step follows the uploads, so the iteration's end would not cover them.
            gpu.transfers.synchronize()?;
        }
        for producer in &producers {
            follow_stream(producer.stream)?;
        }
        if has_uploads {
            follow_stream(*gpu.transfers)?;
        }
        for release in binding.blocks().flat_map(|block| block.release_events()) {
            follow_event(release)?;
        }
        for event in slot_waits {
            follow_event(&slot.events[event.0])?;
        }
        Ok(())
    }

    /// Orders the device work of later iterations after what is on a stream of another runtime's.
    pub(crate) fn follow(&self, context: &Context, stream: StreamRef) -> Result<()> {
        let issuing = self.issuing.lock();
        match (&self.allocator.gpu, &*issuing) {
            (Some(gpu), Some(spare))
                if gpu.context.raw() == context.raw() && !self.streams.is_empty() =>
            {
                stream.record(spare)?;
                self.streams.iter().try_for_each(|own| own.wait(spare))
            }
            _ => stream.synchronize(),
        }
    }

    /// Makes the caller's stream, or else this thread, wait for an issued iteration's device work.
    pub(crate) fn join(&self, slot: SlotId, caller: Option<&Consumer>) -> Result<()> {
        let Some(gpu) = &self.allocator.gpu else { return Ok(()) };
        let last_events = &self.lowered.last_events;
        let Some(caller) = caller else { return self.wait_on_host(gpu, slot, last_events) };
        // Work that went on the caller's stream is in order there already.
        if last_events.is_empty() || self.lowered.runs_on_any_stream {
            return Ok(());
        }
        let _bound = gpu.context.bind()?;
        for event in last_events {
            caller.stream.wait(&self.slots[slot.0].events[event.0])?;
        }
        Ok(())
    }

    /// Whether all of these events of a slot have finished. It never waits.
    pub(crate) fn have_happened(&self, slot: SlotId, events: &[EventId]) -> Result<bool> {
        let Some(gpu) = self.allocator.gpu.as_ref().filter(|_| !events.is_empty()) else {
            return Ok(true);
        };
        let _bound = gpu.context.bind()?;
        for event in events {
            if !self.slots[slot.0].events[event.0].has_happened()? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn wait_on_host(&self, gpu: &Gpu, slot: SlotId, events: &[EventId]) -> Result<()> {
        if events.is_empty() {
            return Ok(());
        }
        let _bound = gpu.context.bind()?;
        for event in events {
            self.slots[slot.0].events[event.0].synchronize()?;
        }
        Ok(())
    }

    /// Waits for whatever was issued, where events cannot be relied on to cover it.
    pub(crate) fn drain(&self) {
        let Some(gpu) = &self.allocator.gpu else { return };
        let _issuing = self.issuing.lock();
        let _bound = gpu.context.bind_insistently();
        let mut any_failed = false;
        for stream in self.streams.iter().chain([&gpu.transfers]) {
            any_failed |= stream.synchronize().is_err();
        }
        // These cover graphs that went on a stream of the caller's.
        for slot in &self.slots {
            for event in &self.lowered.last_events {
                any_failed |= slot.events[event.0].synchronize().is_err();
            }
        }
        // A failed wait may not have waited. If the second fails too, the device has faulted,
        // and runs nothing more.
        if any_failed {
            let _ = gpu.context.synchronize();
        }
    }
}

/// Queues a copy from another context, after the work that may still write its source. An event is
/// recorded only in its own context, but can be awaited in any. Ours is bound.
fn copy_from_peer(gpu: &Gpu, peer: &Arc<Gpu>, upload: &Upload, outlives_call: bool) -> Result<()> {
    for producer in upload.from.consumers() {
        let bound = peer.context.bind()?;
        let written = Event::new(&peer.context, EventKind::Order)?;
        producer.stream.record(&written)?;
        drop(bound);
        gpu.transfers.wait(&written)?;
    }
    let (to, from) = ((upload.to.address, &*gpu.context), (upload.source, &*peer.context));
    // SAFETY: the binding holds both blocks, until the iteration has finished or as below.
    unsafe { gpu.transfers.copy_peer(to, from, upload.bytes) }?;
    if outlives_call {
        // The source is reused only after its consumers, which must be streams of its context.
        let copied = Event::new(&gpu.context, EventKind::Order)?;
        gpu.transfers.record(&copied)?;
        let _bound = peer.context.bind()?;
        peer.transfers.wait(&copied)?;
        upload.from.add_consumer(&Consumer { stream: *peer.transfers, _owner: Some(peer.clone()) });
    }
    Ok(())
}
