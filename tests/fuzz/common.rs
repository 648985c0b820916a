//! What the targets for graphs and plans share.

#[path = "../damage/exercise.rs"]
#[allow(dead_code, reason = "the graph target runs nothing")]
pub mod exercise;
#[path = "../damage/mutate.rs"]
pub mod mutate;
#[path = "../damage/seeds.rs"]
pub mod seeds;

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

use fastrand::Rng;

/// Choices that depend on the input alone, so that a saved input fails in the same way.
pub fn choices(text: &str) -> Rng {
    let mut hasher = DefaultHasher::new();
    text.hash(&mut hasher);
    Rng::with_seed(hasher.finish())
}

/// Mostly damages the input by token. Now and then it flips bytes, or starts from `fresh` text.
pub fn mutate_input(
    (data, size, max_size, seed): (&mut [u8], usize, usize, u32),
    fresh: impl FnOnce(&mut Rng) -> Option<String>,
) -> usize {
    let random = &mut Rng::with_seed(seed.into());
    let text = match (random.usize(..8), str::from_utf8(&data[..size])) {
        (0, _) | (_, Err(_)) => None,
        (1 | 2, _) => fresh(random),
        (_, Ok(text)) => Some(mutate::damage(text, random)),
    };
    match text.filter(|text| text.len() <= max_size) {
        Some(text) => {
            data[..text.len()].copy_from_slice(text.as_bytes());
            text.len()
        }
        None => libfuzzer_sys::fuzzer_mutate(data, size, max_size),
    }
}

/// Counts inputs that got this far, and prints each thousandth.
pub fn tally(count: &AtomicU64, what: &str) {
    let count = count.fetch_add(1, Relaxed) + 1;
    if count.is_multiple_of(1000) {
        eprintln!("{what}: {count}");
    }
}
