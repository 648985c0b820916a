//! The source decodes the regions that its readers read.
//!
//! A plan stores the regions with its source, for engines that do not derive them. If they differed
//! from what the steps read, those would find only the edge of what was decoded.

use crate::{
    Result,
    ops::image::{MAX_REGIONS, ReadImages, Region},
    program::{Program, regions},
};

pub(super) fn prove(program: &Program) -> Result<()> {
    let Some(source) = program.steps.iter().find(|step| step.is_source()) else { return Ok(()) };
    let Some(reader) = source.builtin().and_then(|op| op.downcast::<ReadImages>()) else {
        return Ok(());
    };
    let mut read = regions::find(program, source);
    let whole = [Region::default()];
    let stored = reader.regions().unwrap_or(&whole);
    // Pictures that nothing crops or scales are read whole.
    read.reads_whole |= read.regions.is_empty();

    // The scheduler may have reordered the readers.
    let mut unserved: Vec<_> = read.regions.iter().map(Region::record).collect();
    let mut all_are_read = true;
    for region in stored.iter().filter(|region| !region.is_whole()) {
        let record = region.record();
        match unserved.iter().position(|read| *read == record) {
            Some(position) => drop(unserved.swap_remove(position)),
            None => all_are_read = false,
        }
    }
    let wholes = stored.iter().filter(|region| region.is_whole()).count();
    // Readers for whom the list has no room share the whole picture.
    let is_full = wholes == 1 && stored.len() == MAX_REGIONS;
    require!(
        all_are_read
            && (is_full || (unserved.is_empty() && wholes == usize::from(read.reads_whole))),
        "the `needs` of step `{}` are not what the steps after it read of its pictures; \
         edit the graph, and compile it again",
        source.name
    );
    Ok(())
}
