//! The fork at an iteration's start and the join at its end.

use super::{
    gpu::Gpu,
    lower::{EventId, Lowered, SlotId},
    machine::Machine,
    memory::User,
    ports::Binding,
};
use crate::{
    Result,
    cuda::{Event, StreamRef},
};

impl Machine {
    /// The caller's stream, if the iteration is launched there directly.
    pub(super) fn carrier(&self, caller: Option<&User>) -> Option<StreamRef> {
        if self.lowered.runs_on_any_stream { caller.map(|caller| caller.stream) } else { None }
    }

    /// Orders an iteration after all that it must follow: the caller's stream, the consumers of
    /// recycled buffers, uploads of inputs and, if `slot_is_busy`, the slot's last iteration.
    pub(super) fn fork(
        &self,
        id: SlotId,
        slot_is_busy: bool,
        binding: &Binding,
        caller: Option<&User>,
    ) -> Result<()> {
        let Some(gpu) = &self.allocator.gpu else { return Ok(()) };
        let Lowered { first_streams, slots: reuse, .. } = &self.lowered;
        let slot = &self.slots[id.0];
        let mut slot_waits: &[EventId] = &[];
        if slot_is_busy {
            self.wait_on_host(gpu, id, &reuse.host_waits)?;
            slot_waits = &reuse.stream_waits;
        }
        let carrier = self.carrier(caller);
        *slot.carrier.lock() = carrier;

        let mut producers: Vec<User> = caller.into_iter().cloned().collect();
        for user in binding.blocks().flat_map(|block| block.users()) {
            if producers.iter().all(|known| known.stream != user.stream) {
                producers.push(user);
            }
        }
        producers.retain(|user| Some(user.stream) != carrier);
        let has_uploads = !binding.uploads.is_empty();
        let has_gates = binding.blocks().any(|block| !block.gates().is_empty());
        if slot_waits.is_empty() && producers.is_empty() && !has_uploads && !has_gates {
            return Ok(());
        }

        let issuing = self.issuing.lock();
        let spare = issuing.as_ref().expect("a runtime with a GPU has a spare event");
        let _bound = gpu.context.bind()?;
        let follow_event = |event: &Event| -> Result<()> {
            for first in first_streams {
                carrier.unwrap_or(*self.streams[first.index()]).wait(event)?;
            }
            Ok(())
        };
        let follow_stream = |stream: StreamRef| {
            stream.record(spare)?;
            follow_event(spare)
        };

        for upload in &binding.uploads {
            for gate in upload.to.gates() {
                gpu.transfers.wait(gate)?;
            }
            // SAFETY: the binding holds both blocks until the iteration has finished.
            unsafe { gpu.transfers.upload(upload.to.address, upload.from.address, upload.bytes) }?;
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
        for gate in binding.blocks().flat_map(|block| block.gates()) {
            follow_event(gate)?;
        }
        for event in slot_waits {
            follow_event(&slot.events[event.0])?;
        }
        Ok(())
    }

    /// Makes the caller's stream, or else this thread, wait for an issued iteration's device work.
    pub(super) fn join(&self, slot: SlotId, caller: Option<&User>) -> Result<()> {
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
    pub(super) fn drain(&self) {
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
