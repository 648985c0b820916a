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

use super::{
    lower::SlotId,
    machine::Machine,
    memory::{Allocator, Storage},
    slot::Slot,
};
use crate::{
    Error, Result,
    cuda::{Function, Kernel, Launch, Queue, generated_ptx},
    program::{Memory, Place, Program, StepId, TensorId},
};

const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;

#[derive(Clone, Copy)]
pub(super) struct Timing {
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

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Probe {
    address: u64,
    salt: u64,
}

impl Probe {
    /// Only for a probe in host memory.
    fn word(&self) -> &AtomicU64 {
        // SAFETY: an aligned word of memory that the machine owns, and only stand-ins use.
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

struct Part {
    checks: Range<u32>,
    stamps_end: u32,
    nanoseconds: u64,
}

/// One slot's probes, and the words that are in no arena.
struct Stage {
    probes: Vec<Probe>,
    device_probes: Storage,
    /// Each has a count for each step, a word for each step and tensor, and the fault word.
    device_words: Storage,
    _pinned_words: Storage,
    fault: Probe,
}

pub(super) struct StandIns {
    parts: Vec<Part>,
    subjects: Vec<Subject>,
    stages: Vec<Stage>,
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
        let stamped = |id: &&TensorId| {
            matches!(program[**id].place, Place::Arena(_) | Place::Output)
                && program[**id].ty.bytes() > 0
        };
        let (mut parts, mut subjects) = (Vec::new(), Vec::new());
        for (index, step) in program.steps.iter().enumerate() {
            let start = subjects.len() as u32;
            subjects.extend(step.inputs.iter().filter(stamped).map(|&id| Subject::Tensor(id)));
            subjects.extend(step.after.iter().map(|&id| Subject::Step(id)));
            let checks = start..subjects.len() as u32;
            subjects.extend(
                step.outputs
                    .iter()
                    .chain(&step.scratch)
                    .filter(stamped)
                    .map(|&id| Subject::Tensor(id)),
            );
            subjects.extend(word_memory[index].map(|_| Subject::Step(StepId::new(index))));
            let nanoseconds = (step.cost_us * timing.cost_scale * 1e3) as u64;
            parts.push(Part { checks, stamps_end: subjects.len() as u32, nanoseconds });
        }
        let stage = |slot| Stage::new(program, slot, &subjects, &word_memory, allocator);
        let stages = slots.iter().map(stage).collect::<Result<_>>()?;
        let load = |gpu: &super::gpu::Gpu| {
            Function::builtin(
                &gpu.context,
                &Kernel { ptx: generated_ptx!("stand_in"), entry: "stand_in".into() },
            )
        };
        let kernel = allocator.gpu.as_deref().map(load).transpose()?;
        Ok(Self { parts, subjects, stages, jitter: timing.jitter, kernel })
    }

    /// Never 0 when there is jitter.
    fn jitter(&self, step: StepId) -> u64 {
        self.jitter.map_or(0, |seed| {
            (seed ^ u64::from(step.0) << 32).wrapping_mul(GOLDEN).rotate_left(29) | 1
        })
    }

    #[inline]
    pub fn run_on_host(&self, machine: &Machine, slot: SlotId, step: StepId) -> Result<()> {
        let (part, probes) = (&self.parts[step.index()], &self.stages[slot.0].probes);
        let uses = machine.slots[slot.0].uses.load(Relaxed);
        let check = || {
            let checks = &probes[part.checks.start as usize..part.checks.end as usize];
            let wrong =
                checks.iter().position(|it| it.word().load(Relaxed) != uses.wrapping_add(it.salt));
            wrong.map_or(Ok(()), |check| Err(self.race(machine, slot, step, check)))
        };
        if part.nanoseconds > 0 {
            let start = Instant::now();
            check()?;
            let nanoseconds = match self.jitter(step) {
                0 => part.nanoseconds,
                jitter => {
                    part.nanoseconds / 128 * (jitter.wrapping_add(uses).wrapping_mul(GOLDEN) >> 56)
                }
            };
            let end = start + Duration::from_nanos(nanoseconds);
            while Instant::now() < end && !machine.is_poisoned() {}
        }
        check()?;
        for probe in &probes[part.checks.end as usize..part.stamps_end as usize] {
            probe.word().store(uses.wrapping_add(probe.salt), Relaxed);
        }
        Ok(())
    }

    pub fn launch(&self, slot: SlotId, step: StepId, queue: &mut Queue) -> Result<()> {
        let (part, stage) = (&self.parts[step.index()], &self.stages[slot.0]);
        let mut arguments = Arguments {
            probes: stage.device_probes.address
                + u64::from(part.checks.start) * size_of::<Probe>() as u64,
            uses: stage.device_words.address + u64::from(step.0) * 8,
            fault: stage.fault.address,
            nanoseconds: part.nanoseconds,
            jitter: self.jitter(step),
            checks: part.checks.len() as u32,
            stamps: part.stamps_end - part.checks.end,
            step: step.0.into(),
        };
        let shape = Launch { grid: [1; 3], block: [64, 1, 1], shared_bytes: 0 };
        let mut pointers = [std::ptr::from_mut(&mut arguments).cast()];
        // SAFETY: the kernel takes this struct, and each address in it is the stage's or an arena's.
        self.kernel
            .iter()
            .try_for_each(|kernel| unsafe { kernel.launch(queue, shape, &mut pointers) })
    }

    /// The race that a kernel met in this slot's finished iteration, if any.
    pub fn device_verdict(&self, machine: &Machine, slot: SlotId) -> Result<()> {
        match self.stages[slot.0].fault.word().load(Relaxed).checked_sub(1) {
            Some(fault) => {
                Err(self.race(machine, slot, StepId((fault >> 32) as u32), fault as u32 as usize))
            }
            None => Ok(()),
        }
    }

    #[cold]
    fn race(&self, machine: &Machine, slot: SlotId, step: StepId, check: usize) -> Error {
        let program = machine.program();
        let cause = match self.subjects[self.parts[step.index()].checks.start as usize + check] {
            Subject::Tensor(id) => {
                format!("a race: `{}` was unwritten or overwritten", program[id].name)
            }
            Subject::Step(id) => format!("a race: `{}` had not finished", program[id].name),
        };
        machine.step_error(&machine.slots[slot.0], step, cause.into())
    }
}

impl Stage {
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
        let probe = |subject: &Subject| match *subject {
            Subject::Step(id) => Probe {
                address: word(word_memory[id.index()].unwrap_or(Memory::Pinned), id.index()),
                salt: 0,
            },
            Subject::Tensor(id) => {
                let tensor = &program[id];
                let address = match tensor.place {
                    // Large tensors often start on equal page offsets, and so on one cache set.
                    Place::Arena(offset) => {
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
