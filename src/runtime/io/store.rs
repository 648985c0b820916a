//! What a scope owns.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::runtime::memory::Block;

/// The blocks that a scope keeps alive.
#[derive(Default)]
pub(crate) struct Store(Mutex<Entries>);

#[derive(Default)]
struct Entries {
    blocks: Vec<Option<Arc<Block>>>,
    vacant: Vec<Entry>,
}

pub(crate) struct Entry(usize);

impl Store {
    pub fn len(&self) -> usize {
        let entries = self.0.lock();
        entries.blocks.len() - entries.vacant.len()
    }

    pub fn attach(&self, block: Arc<Block>) -> Entry {
        let mut entries = self.0.lock();
        if let Some(entry) = entries.vacant.pop() {
            debug_assert!(entries.blocks[entry.0].is_none());
            entries.blocks[entry.0] = Some(block);
            return entry;
        }
        entries.blocks.push(Some(block));
        Entry(entries.blocks.len() - 1)
    }

    pub fn detach(&self, entry: Entry) -> Option<Arc<Block>> {
        let mut entries = self.0.lock();
        let block = entries.blocks[entry.0].take();
        entries.vacant.push(entry);
        block
    }
}
