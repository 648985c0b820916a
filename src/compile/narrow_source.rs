//! Tells the source which region of each picture every reader takes, so that it decodes no more.

use crate::{
    Error, ErrorKind, Result,
    ops::{
        OpError,
        image::{MAX_REGIONS, ReadImages, Region},
    },
    program::{
        Program, Step, StepId,
        regions::{self, Readers},
    },
};

pub(super) fn narrow_source(program: &mut Program) -> Result<()> {
    let Some(id) = program.steps.iter().position(Step::is_source).map(StepId::new) else {
        return Ok(());
    };
    let source = &program[id];
    let Readers { mut regions, reads_whole } = regions::find(program, source);
    log::trace!(
        "{} regions of `{}` are read; the whole: {reads_whole}",
        regions.len(),
        source.name
    );
    if regions.is_empty() {
        return Ok(());
    }
    if reads_whole || regions.len() >= MAX_REGIONS {
        regions.truncate(MAX_REGIONS - 1);
        regions.push(Region::default());
    }
    let op = source.builtin().expect("a source is built in");
    let Some(reader) = op.downcast::<ReadImages>() else { return Ok(()) };
    let rewrite = reader.reading_only(op.params(), &regions, program.settings.fusion);
    let too_large = |OpError { message, .. }| {
        Error::new(
            ErrorKind::Limit,
            format!(
                "the source cannot grow to hold what is read of it: {message}; give it a `max_size`"
            ),
        )
    };
    let op = program.parse(&rewrite).map_err(too_large)?;
    program.replace_operator(id, op, rewrite.inputs).map_err(too_large)
}
