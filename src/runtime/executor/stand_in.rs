//! Stand-ins for a rehearsal: each takes its step's time, and notices a race.
//!
//! A stand-in checks one word of each input before and after its wait, then stamps one word of
//! each output. A stamp is the count of the slot's uses plus a salt for the tensor, so an input
//! that is unwritten, stale or overwritten shows. An `after` edge gets a word of its own. Each
//! kernel counts the uses by itself, since a replay would freeze an argument.

use std::{
    ops::Range,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::{Duration, Instant},
};

use bytemuck::{Pod, Zeroable};

use super::{Executor, slot::Slot};
use crate::{
    Error, Result,
    cuda::{Function, Kernel, Launch, Queue, generated_ptx},
    program::{Memory, Place, Program, StepId, TensorId},
    runtime::{
        lower::SlotId,
        memory::{Allocator, Gpu, Storage},
    },
};

const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;

#[derive(Clone, Copy)]
pub(crate) struct Timing {
    pub cost_scale: f64,
    /// Seeds a random factor, from 0 to 2, on each step's time.
    pub jitter: Option<u64>,
}

#[derive(Clone, Copy, PartialEq)]
enum Subject {
    Tensor(TensorId),
    /// The word that says that this step has finished.
    Step(StepId),
}

/// A word that is stamped by one step and checked by others.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Probe {
    address: u64,
    salt: u64,
}

impl Probe {
    /// Only for a probe in host memory.
    fn word(&self) -> &AtomicU64 {
        // SAFETY: an aligned word of memory that the executor owns, and only stand-ins use.
        unsafe { AtomicU64::from_ptr(self.address as *mut u64) }
    }
}

/// `StandIn` in stand_in.cu.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Arguments {
    probes: u64,
    uses: u64,
    fault: u64,
    nanoseconds: u64,
    jitter: u64,
    checks: u32,
    stamps: u32,
    step: u64,
}

/// One step's range of the probes: those that it checks, then those that it stamps.
struct StandIn {
    checks: Range<u32>,
    stamps_end: u32,
    nanoseconds: u64,
}

/// One slot's probes, and the words that are in no arena.
struct SlotProbes {
    probes: Vec<Probe>,
    device_probes: Storage,
    /// Each has a count for each step, a word for each step and tensor, and the fault word.
    device_words: Storage,
    _pinned_words: Storage,
    fault: Probe,
}

pub(crate) struct StandIns {
    of_step: Vec<StandIn>,
    subjects: Vec<Subject>,
    of_slot: Vec<SlotProbes>,
    jitter: Option<u64>,
    kernel: Option<Function>,
}

impl StandIns {
    pub fn new(
        program: &Program,
        slots: &[Slot],
        allocator: &Allocator,
        timing: Timing,
    ) -> Result<Self> {
        // A step has a word if another comes after it: pinned, if the host looks at it.
        let mut word_memory = vec![None; program.steps.len()];
        for step in &program.steps {
            for &earlier in &step.after {
                let on_device = step.stream.is_some() && program[earlier].stream.is_some();
                let memory = word_memory[earlier.index()].get_or_insert(Memory::Device);
                *memory = if on_device { *memory } else { Memory::Pinned };
            }
        }
        let mut has_step = vec![false; program.tensors.len()];
        for id in program.steps.iter().flat_map(|step| step.written()) {
            has_step[id.index()] = true;
        }
        let stamped = |id: &TensorId| has_step[id.index()] && program[*id].ty.bytes() > 0;
        let (mut of_step, mut subjects) = (Vec::new(), Vec::new());
        for (index, step) in program.steps.iter().enumerate() {
            let start = subjects.len() as u32;
            // A kernel cannot reach a condition in ordinary host memory.
            let can_reach =
                |&&id: &&TensorId| step.stream.is_none() || program[id].memory != Memory::Host;
            for &input in step.inputs.iter().filter(can_reach) {
                // An alias has a word outside the arenas. Its root's shows that the bytes are kept.
                let home = program.home(input);
                let mut read = vec![input, home.owner, home.root];
                read.dedup();
                subjects.extend(read.into_iter().filter(stamped).map(Subject::Tensor));
            }
            subjects.extend(step.after.iter().map(|&id| Subject::Step(id)));
            let checks = start..subjects.len() as u32;
            subjects.extend(step.written().filter(stamped).map(Subject::Tensor));
            subjects.extend(word_memory[index].map(|_| Subject::Step(StepId::new(index))));
            let nanoseconds = (step.cost_us * timing.cost_scale * 1e3) as u64;
            of_step.push(StandIn { checks, stamps_end: subjects.len() as u32, nanoseconds });
        }
        let slot_probes = |slot| SlotProbes::new(program, slot, &subjects, &word_memory, allocator);
        let of_slot = slots.iter().map(slot_probes).collect::<Result<_>>()?;
        let load = |gpu: &Gpu| {
            Function::builtin(
                &gpu.context,
                &Kernel { ptx: generated_ptx!("stand_in"), entry: "stand_in".into() },
            )
        };
        let kernel = allocator.gpu.as_deref().map(load).transpose()?;
        Ok(Self { of_step, subjects, of_slot, jitter: timing.jitter, kernel })
    }

    /// Never 0 when there is jitter.
    fn jitter(&self, step: StepId) -> u64 {
        self.jitter.map_or(0, |seed| {
            (seed ^ u64::from(step.0) << 32).wrapping_mul(GOLDEN).rotate_left(29) | 1
        })
    }

    #[inline]
    pub fn run_on_host(&self, executor: &Executor, slot: SlotId, step: StepId) -> Result<()> {
        let (stand_in, probes) = (&self.of_step[step.index()], &self.of_slot[slot.0].probes);
        let uses = executor.slots[slot.0].uses.load(Relaxed);
        let check = || {
            let checks = &probes[stand_in.checks.start as usize..stand_in.checks.end as usize];
            let wrong =
                checks.iter().position(|it| it.word().load(Relaxed) != uses.wrapping_add(it.salt));
            wrong.map_or(Ok(()), |check| Err(self.race(executor, slot, step, check)))
        };
        if stand_in.nanoseconds > 0 {
            let start = Instant::now();
            check()?;
            let nanoseconds = match self.jitter(step) {
                0 => stand_in.nanoseconds,
                jitter => {
                    stand_in.nanoseconds / 128
                        * (jitter.wrapping_add(uses).wrapping_mul(GOLDEN) >> 56)
                }
            };
            let end = start + Duration::from_nanos(nanoseconds);
            while Instant::now() < end && !executor.is_poisoned() {}
        }
        check()?;
        for probe in &probes[stand_in.checks.end as usize..stand_in.stamps_end as usize] {
            probe.word().store(uses.wrapping_add(probe.salt), Relaxed);
        }
        Ok(())
    }

    pub fn launch(&self, slot: SlotId, step: StepId, queue: &mut Queue) -> Result<()> {
        let (stand_in, slot_probes) = (&self.of_step[step.index()], &self.of_slot[slot.0]);
        let mut arguments = Arguments {
            probes: slot_probes.device_probes.address
                + u64::from(stand_in.checks.start) * size_of::<Probe>() as u64,
            uses: slot_probes.device_words.address + u64::from(step.0) * 8,
            fault: slot_probes.fault.address,
            nanoseconds: stand_in.nanoseconds,
            jitter: self.jitter(step),
            checks: stand_in.checks.len() as u32,
            stamps: stand_in.stamps_end - stand_in.checks.end,
            step: step.0.into(),
        };
        let shape = Launch { grid: [1; 3], block: [64, 1, 1], shared_bytes: 0 };
        let mut pointers = [std::ptr::from_mut(&mut arguments).cast()];
        let kernel = self.kernel.as_ref().expect("a runtime with device tasks has a GPU");
        // SAFETY: the kernel takes this struct, and each address in it is in the slot's memory.
        unsafe { kernel.launch(queue, shape, &mut pointers) }
    }

    /// The race that a kernel met in this slot's finished iteration, if any.
    pub fn device_verdict(&self, executor: &Executor, slot: SlotId) -> Result<()> {
        match self.of_slot[slot.0].fault.word().load(Relaxed).checked_sub(1) {
            Some(fault) => {
                Err(self.race(executor, slot, StepId((fault >> 32) as u32), fault as u32 as usize))
            }
            None => Ok(()),
        }
    }

    #[cold]
    fn race(&self, executor: &Executor, slot: SlotId, step: StepId, check: usize) -> Error {
        let program = executor.program();
        let cause = match self.subjects[self.of_step[step.index()].checks.start as usize + check] {
            Subject::Tensor(id) => {
                format!("a race: `{}` was unwritten or overwritten", program[id].name)
            }
            Subject::Step(id) => format!("a race: `{}` had not finished", program[id].name),
        };
        executor.step_error(&executor.slots[slot.0], step).caused_by(cause)
    }
}

impl SlotProbes {
    fn new(
        program: &Program,
        slot: &Slot,
        subjects: &[Subject],
        word_memory: &[Option<Memory>],
        allocator: &Allocator,
    ) -> Result<Self> {
        let (steps, tensors) = (program.steps.len(), program.tensors.len());
        let zeros = vec![0u8; 8 * (2 * steps + tensors + 1)];
        let device_words = allocator.filled(Memory::Device, &zeros)?;
        let pinned_words = allocator.filled(Memory::Pinned, &zeros)?;
        let word = |memory: Memory, index: usize| {
            let words = if memory == Memory::Device { &device_words } else { &pinned_words };
            words.address + 8 * (steps + index) as u64
        };
        let is_padded = program.root_alignments().into_iter().all(|alignment| alignment >= 8);
        let probe = |subject: &Subject| match *subject {
            Subject::Step(id) => Probe {
                address: word(word_memory[id.index()].unwrap_or(Memory::Pinned), id.index()),
                salt: 0,
            },
            Subject::Tensor(id) => {
                let tensor = &program[id];
                // Under a small alignment, a tensor may have no room for a word.
                let has_word =
                    |offset: u64| offset.is_multiple_of(8) && (tensor.ty.bytes() >= 8 || is_padded);
                let address = match tensor.place {
                    // Large tensors often start on equal page offsets, and so on one cache set.
                    Place::Arena(offset) if has_word(offset) => {
                        let line = if tensor.ty.bytes() >= 4096 {
                            offset.wrapping_mul(GOLDEN) >> 58
                        } else {
                            0
                        };
                        slot.arenas[tensor.memory as usize].address + offset + 64 * line
                    }
                    _ => word(tensor.memory, steps + id.index()),
                };
                Probe { address, salt: (u64::from(id.0) + 1).wrapping_mul(GOLDEN) }
            }
        };
        let probes: Vec<Probe> = subjects.iter().map(probe).collect();
        let table = if allocator.gpu.is_some() { bytemuck::cast_slice(&probes) } else { &[][..] };
        let device_probes = allocator.filled(Memory::Device, table)?;
        let fault = Probe { address: word(Memory::Pinned, steps + tensors), salt: 0 };
        Ok(Self { probes, device_probes, device_words, _pinned_words: pinned_words, fault })
    }
}
