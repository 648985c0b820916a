//! A loop whose parts several threads claim.
//!
//! One counter holds how many indices are unclaimed. A thread takes a part's size from it, and then
//! places the part at its own end of the range, so the two ends meet exactly:
//!
//! ```text
//! leader ─►  [0..8) [8..14) [14..18)  unclaimed  [26..32) [32..40)  ◄─ helpers
//! ```

use std::{
    any::Any,
    cell::Cell,
    marker::PhantomData,
    ops::Range,
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    sync::{
        Arc,
        atomic::Ordering::{AcqRel, Acquire, Relaxed},
    },
};

use super::{linger::linger_until, owner::Owner};
use crate::{
    sync::{self, AtomicUsize, Mutex, Thread},
    user_code,
};

pub(super) type Body<'a> = dyn Fn(Range<usize>) + Sync + 'a;

sync::per_thread! {
    static INSIDE_LOOP: Cell<bool> = const { Cell::new(false) };
}

/// Whether this thread is running a part of a shared loop.
pub(super) fn is_inside_loop() -> bool {
    INSIDE_LOOP.with(Cell::get)
}

/// How a loop is cut. Parts shrink towards the end, so that the threads finish together.
#[derive(Clone, Copy, Debug)]
pub(super) struct Split {
    count: usize,
    threads: usize,
    smallest: usize,
    largest: usize,
}

impl Split {
    /// For at least two threads, with parts of `grain` indices or more.
    pub fn new(count: usize, threads: usize, grain: usize) -> Self {
        debug_assert!((2..=count).contains(&threads));
        let smallest = grain.max(count / (256 * threads)).clamp(1, count.div_ceil(threads));
        // A large part could hold most of the cost where indices are uneven.
        Self { count, threads, smallest, largest: smallest.max(count / (16 * threads)) }
    }

    fn next_part(&self, unclaimed: usize) -> usize {
        (unclaimed / (2 * self.threads)).clamp(self.smallest, self.largest).min(unclaimed)
    }
}

/// The leader takes parts from the front and helpers from the back, so that successive loops over
/// the same data tend to find it in the same cache.
pub(super) struct Loop {
    split: Split,
    /// Valid while any index is unfinished.
    body: *const Body<'static>,
    unclaimed: AtomicUsize,
    /// Where the parts that helpers have claimed begin.
    back: AtomicUsize,
    unfinished: AtomicUsize,
    /// How many more helpers may enter.
    vacancies: AtomicUsize,
    /// Workers called for this loop that have not left. They may find it full, or over.
    recruits: AtomicUsize,
    leader: Thread,
    pub owner: Option<Owner>,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

// SAFETY: `body` points to a `Sync` closure, and all other fields are `Send` and `Sync`.
unsafe impl Send for Loop {}
// SAFETY: as above.
unsafe impl Sync for Loop {}

impl Loop {
    /// Runs a loop to its end. `open` offers it to helpers, and `close` withdraws the offer.
    pub fn lead(
        split: Split,
        body: &Body<'_>,
        open: impl FnOnce(&Arc<Self>),
        close: impl FnOnce(&Arc<Self>),
    ) {
        let shared = Arc::new(Self {
            split,
            // SAFETY: only the lifetime changes. The pointer is followed only for a claimed part,
            // and this function neither returns nor unwinds before all parts have finished.
            body: unsafe { std::mem::transmute::<*const Body<'_>, *const Body<'static>>(body) },
            unclaimed: AtomicUsize::new(split.count),
            back: AtomicUsize::new(split.count),
            unfinished: AtomicUsize::new(split.count),
            vacancies: AtomicUsize::new(split.threads - 1),
            recruits: AtomicUsize::new(0),
            leader: sync::current_thread(),
            owner: Owner::of_this_thread(),
            panic: Mutex::new(None),
        });
        shared.keep_panic(|| open(&shared));
        let mut front = 0;
        let finished = shared.run_parts(|size| {
            front += size;
            front - size
        });
        shared.unfinished.fetch_sub(finished, AcqRel);
        shared.keep_panic(|| close(&shared));

        let is_over = || shared.unfinished.load(Acquire) == 0;
        linger_until(is_over);
        while !is_over() {
            sync::park();
        }
        let panic = shared.panic.lock().take();
        if let Some(payload) = panic {
            resume_unwind(payload);
        }
    }

    /// Runs parts until none is left, and says whether there was any.
    pub fn help(&self) -> bool {
        let from_the_back = |size| self.back.fetch_sub(size, Relaxed) - size;
        let finished = Owner::during(self.owner, || self.run_parts(from_the_back));
        if finished > 0 && self.unfinished.fetch_sub(finished, AcqRel) == finished {
            self.leader.unpark();
        }
        finished > 0
    }

    /// Returns how many indices this thread has dealt with. `place` gives a part's start; the two
    /// ends never cross, since the sizes add up to the count.
    fn run_parts(&self, mut place: impl FnMut(usize) -> usize) -> usize {
        let mut claimed = 0;
        let was_inside = INSIDE_LOOP.with(|inside| inside.replace(true));
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            while let Some(size) = self.claim() {
                claimed += size;
                let start = place(size);
                // SAFETY: this part is unfinished, so `lead` still borrows the closure.
                unsafe { (*self.body)(start..start + size) };
            }
        }));
        INSIDE_LOOP.with(|inside| inside.set(was_inside));
        if let Err(payload) = outcome {
            claimed += self.unclaimed.swap(0, Relaxed);
            self.note_panic(payload);
        }
        claimed
    }

    fn keep_panic(&self, work: impl FnOnce()) {
        if let Err(payload) = catch_unwind(AssertUnwindSafe(work)) {
            self.note_panic(payload);
        }
    }

    /// Keeps the first payload for the leader. Never unwinds: other threads may be in the body.
    fn note_panic(&self, payload: Box<dyn Any + Send>) {
        let mut first = self.panic.lock();
        if first.is_none() {
            *first = Some(payload);
        } else {
            drop(first);
            user_code::discard(payload);
        }
    }

    fn claim(&self) -> Option<usize> {
        let shrink = |left| (left > 0).then(|| left - self.split.next_part(left));
        let left = self.unclaimed.fetch_update(Relaxed, Relaxed, shrink).ok()?;
        Some(self.split.next_part(left))
    }

    pub fn has_room(&self) -> bool {
        self.vacancies.load(Relaxed) > 0 && self.unclaimed.load(Relaxed) > 0
    }

    /// Takes a vacancy. Calls are serialized by the list of open loops.
    pub fn admit(&self) -> bool {
        let has_room = self.has_room();
        if has_room {
            self.vacancies.fetch_sub(1, Relaxed);
        }
        has_room
    }

    pub fn wants_recruits(&self) -> bool {
        self.has_room() && self.recruits.load(Relaxed) < self.split.threads - 1
    }

    pub fn count_recruit(&self) {
        self.recruits.fetch_add(1, Relaxed);
    }

    pub fn release_recruit(&self) {
        self.recruits.fetch_sub(1, Relaxed);
    }
}

/// A slice's chunks, which threads take by index.
pub(super) struct Chunks<'a, T> {
    start: *mut T,
    len: usize,
    chunk: usize,
    borrowed: PhantomData<&'a mut [T]>,
}

// SAFETY: each chunk goes to one thread, which is sending it.
unsafe impl<T: Send> Sync for Chunks<'_, T> {}

impl<'a, T> Chunks<'a, T> {
    pub fn new(items: &'a mut [T], chunk: usize) -> Self {
        let chunk = chunk.max(1);
        Self { start: items.as_mut_ptr(), len: items.len(), chunk, borrowed: PhantomData }
    }

    pub fn count(&self) -> usize {
        self.len.div_ceil(self.chunk)
    }

    /// # Safety
    /// `indices` are below `count()`, and none is visited twice.
    pub unsafe fn visit(&self, indices: Range<usize>, body: impl Fn(usize, &mut [T])) {
        for index in indices {
            let offset = index * self.chunk;
            let len = self.chunk.min(self.len - offset);
            // SAFETY: the chunk is in the borrowed slice, and by the caller's promise not shared.
            body(index, unsafe { std::slice::from_raw_parts_mut(self.start.add(offset), len) });
        }
    }
}
