//! The primitives of unit tests. Inside [`explore`] each operation lets shuttle switch threads, and
//! elsewhere they are the usual ones.

use std::{
    cell::Cell,
    io,
    ops::{Deref, DerefMut},
    sync::{PoisonError, atomic},
    time::Duration,
};

use shuttle::{
    Config, MaxSteps, Runner,
    scheduler::{PctScheduler, RandomScheduler},
};

use super::plain;

const SEED: u64 = 1;

thread_local! {
    /// Shuttle's threads are coroutines, all on the thread of the test.
    static EXPLORING: Cell<bool> = const { Cell::new(false) };
}

pub(crate) fn is_exploring() -> bool {
    EXPLORING.get()
}

/// Runs `scenario` in many orders. Fails if it panics, deadlocks or spins for ever in one, or
/// leaves a thread behind.
pub(crate) fn explore(scenario: impl Fn() + Copy + Send + Sync + 'static) {
    let rounds = match std::env::var("STREAMPLAN_TEST_ROUNDS") {
        Ok(rounds) => rounds.parse().expect("STREAMPLAN_TEST_ROUNDS is a number"),
        Err(_) => 500,
    };
    let mut config = Config::new();
    config.max_steps = MaxSteps::FailAfter(100_000);
    config.silence_warnings = true;
    // The second scheduler refuses a scenario whose first run happens to use one thread.
    let scenario = move || {
        shuttle::thread::spawn(allow_switch);
        scenario();
    };
    EXPLORING.set(true);
    // The first switches at random. The second lets a thread run on, but for a few switches.
    Runner::new(RandomScheduler::new_from_seed(SEED, rounds), config.clone()).run(scenario);
    Runner::new(PctScheduler::new_from_seed(SEED, 4, rounds), config).run(scenario);
    EXPLORING.set(false);
}

/// Lets shuttle run another thread here.
pub(crate) fn allow_switch() {
    if is_exploring() {
        shuttle::thread::sleep(Duration::ZERO);
    }
}

/// Every operation on an atomic goes through `deref`.
#[derive(Default)]
pub(crate) struct Atomic<A>(A);

pub(crate) type AtomicBool = Atomic<atomic::AtomicBool>;
pub(crate) type AtomicU64 = Atomic<atomic::AtomicU64>;
pub(crate) type AtomicUsize = Atomic<atomic::AtomicUsize>;

impl<A> Atomic<A> {
    pub fn new<T>(value: T) -> Self
    where
        A: From<T>,
    {
        Self(value.into())
    }
}

impl<A> Deref for Atomic<A> {
    type Target = A;

    fn deref(&self) -> &A {
        allow_switch();
        &self.0
    }
}

/// An exploration takes the model's lock first, and so always finds the real one free.
#[derive(Default)]
pub(crate) struct Mutex<T> {
    real: parking_lot::Mutex<T>,
    model: shuttle::sync::Mutex<()>,
}

/// Fields drop in order, so the real lock is free before the model's is.
pub(crate) struct MutexGuard<'a, T> {
    real: parking_lot::MutexGuard<'a, T>,
    model: Option<shuttle::sync::MutexGuard<'a, ()>>,
    mutex: &'a Mutex<T>,
}

impl<T> Mutex<T> {
    pub fn new(value: T) -> Self {
        Self { real: parking_lot::Mutex::new(value), model: Default::default() }
    }

    pub fn lock(&self) -> MutexGuard<'_, T> {
        let model = self.lock_model();
        MutexGuard { real: self.real.lock(), model, mutex: self }
    }

    pub fn is_locked(&self) -> bool {
        self.real.is_locked()
    }

    fn lock_model(&self) -> Option<shuttle::sync::MutexGuard<'_, ()>> {
        is_exploring().then(|| self.model.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

impl<T> MutexGuard<'_, T> {
    pub fn unlocked<R>(guard: &mut Self, work: impl FnOnce() -> R) -> R {
        parking_lot::MutexGuard::unlocked(&mut guard.real, || {
            drop(guard.model.take());
            let result = work();
            guard.model = guard.mutex.lock_model();
            result
        })
    }
}

impl<T> Deref for MutexGuard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.real
    }
}

impl<T> DerefMut for MutexGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.real
    }
}

#[derive(Default)]
pub(crate) struct Condvar {
    real: parking_lot::Condvar,
    model: shuttle::sync::Condvar,
}

impl Condvar {
    pub fn wait<T>(&self, guard: &mut MutexGuard<'_, T>) {
        let Some(model) = guard.model.take() else { return self.real.wait(&mut guard.real) };
        let woken = parking_lot::MutexGuard::unlocked(&mut guard.real, || self.model.wait(model));
        guard.model = Some(woken.unwrap_or_else(PoisonError::into_inner));
    }

    pub fn notify_all(&self) {
        if is_exploring() {
            self.model.notify_all();
        } else {
            self.real.notify_all();
        }
    }
}

pub(crate) enum Thread {
    Real(std::thread::Thread),
    Model(shuttle::thread::Thread),
}

impl Thread {
    pub fn unpark(&self) {
        match self {
            Self::Real(thread) => thread.unpark(),
            Self::Model(thread) => thread.unpark(),
        }
    }
}

pub(crate) fn current_thread() -> Thread {
    if is_exploring() {
        Thread::Model(shuttle::thread::current())
    } else {
        Thread::Real(std::thread::current())
    }
}

pub(crate) fn park() {
    if is_exploring() { shuttle::thread::park() } else { std::thread::park() }
}

pub(crate) fn yield_now() {
    if is_exploring() { shuttle::thread::yield_now() } else { std::thread::yield_now() }
}

pub(crate) fn spawn_detached(name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    if is_exploring() {
        shuttle::thread::Builder::new().name(name.to_owned()).spawn(work).map(drop)
    } else {
        plain::spawn_detached(name, work)
    }
}

pub(crate) enum JobThread {
    Real(plain::JobThread),
    Model(shuttle::sync::mpsc::Sender<Box<dyn FnOnce() + Send>>),
}

impl JobThread {
    pub fn start(
        name: String,
        on_start: impl Fn() + Send + Sync + 'static,
    ) -> Result<Self, rayon::ThreadPoolBuildError> {
        if !is_exploring() {
            return plain::JobThread::start(name, on_start).map(Self::Real);
        }
        let (sender, jobs) = shuttle::sync::mpsc::channel::<Box<dyn FnOnce() + Send>>();
        let serve = move || {
            on_start();
            for job in jobs {
                job();
            }
        };
        spawn_detached(&name, serve).expect("shuttle refuses no thread");
        Ok(Self::Model(sender))
    }

    pub fn spawn(&self, job: impl FnOnce() + Send + 'static) {
        match self {
            Self::Real(thread) => thread.spawn(job),
            Self::Model(jobs) => jobs.send(Box::new(job)).expect("the thread outlives its sender"),
        }
    }
}

/// What [`per_thread`] declares.
pub(crate) struct LocalKey<T: 'static> {
    pub real: &'static std::thread::LocalKey<T>,
    pub model: &'static shuttle::thread::LocalKey<T>,
}

impl<T> LocalKey<T> {
    pub fn try_with<R>(&self, visit: impl FnOnce(&T) -> R) -> Result<R, ()> {
        if is_exploring() {
            self.model.try_with(visit).map_err(drop)
        } else {
            self.real.try_with(visit).map_err(drop)
        }
    }

    pub fn with<R>(&self, visit: impl FnOnce(&T) -> R) -> R {
        self.try_with(visit).expect("the thread is not ending")
    }
}

/// Stands for `thread_local!`.
macro_rules! per_thread {
    ($(#[$doc:meta])* static $name:ident: $type:ty = const $value:block;) => {
        $(#[$doc])*
        static $name: $crate::sync::LocalKey<$type> = {
            std::thread_local!(static REAL: $type = const $value);
            shuttle::thread_local!(static MODEL: $type = $value);
            $crate::sync::LocalKey { real: &REAL, model: &MODEL }
        };
    };
}

pub(crate) use per_thread;
