//! A use of a block: how often it is repeated, with what parameters, and at what cost.

use foldhash::HashMap;

use super::{
    arithmetic::Mode,
    budget::Cost,
    fault::{Fault, Outcome},
    library::{Block, Library, is_use},
    parameters,
    reader::optional,
    scope::Scope,
    term::Term,
};
use crate::{
    limits,
    ops::{Params, Value},
    text::{Site, UseSite},
};

const USE_FIELDS: [&str; 14] = [
    "name",
    "use",
    "inputs",
    "outputs",
    "params",
    "after",
    "backend",
    "repeat",
    "index",
    "chain",
    "prefix",
    "when",
    "otherwise",
    "priority",
];

/// What the uses of one graph are read against.
#[derive(Clone, Copy)]
pub(super) struct Context<'a> {
    pub library: &'a Library<'a>,
    /// Each file's parameters.
    pub scopes: &'a [Scope<'a>],
}

pub(super) struct Use<'a> {
    pub row: &'a Term,
    pub block: &'a Block<'a>,
    pub repeat: Option<u64>,
    index_name: String,
    /// For each of the block's parameters.
    arguments: Vec<Option<&'a Term>>,
    /// The parameters of the block's file.
    file_scope: &'a Scope<'a>,
}

impl<'a> Use<'a> {
    /// Reads what all repetitions share, and pays for them.
    pub fn read(row: &'a Term, scope: &Scope, context: Context<'a>) -> Outcome<Self> {
        row.check_fields(&USE_FIELDS)?;
        let block = context.library.block_of(row)?;
        let repeat: Option<u64> = optional(row, "repeat", scope)?;
        for field in ["index", "chain"] {
            if let (Some(term), None) = (row.field(field), repeat) {
                return Err(Fault::new(format!("`{field}` needs `repeat`")).at(term.span));
            }
        }
        let index_name = optional(row, "index", scope)?.unwrap_or_else(|| "i".to_owned());
        parameters::check_name(&index_name).map_err(|fault| fault.at(row.span_of("index")))?;
        let each = Cost { bytes: block.cost.bytes + row.bytes(), ..block.cost };
        // Even a use that is repeated no times has been read.
        let cost = if repeat == Some(0) {
            Cost { rows: 0, ..each }
        } else {
            each.times(repeat.unwrap_or(1))
        };
        scope.budget.spend(cost).map_err(|fault| fault.at(row.span_of("repeat")))?;
        let (arguments, file_scope) = (arguments(row, block)?, &context.scopes[block.file()]);
        Ok(Self { row, block, repeat, index_name, arguments, file_scope })
    }

    pub fn count(&self) -> u64 {
        self.repeat.unwrap_or(1)
    }

    /// What the use's own fields see in one repetition.
    pub fn scope_at<'s>(&self, index: u64, outer: &'s Scope) -> Scope<'s> {
        let mut scope = outer.inner(Mode::Exact);
        if self.repeat.is_some() {
            scope.values.insert(self.index_name.clone(), Value::Int(index as i64));
        }
        scope
    }

    /// What the block's rows see, where the use's fields see `at_use`.
    pub fn scope_inside(&self, at_use: &Scope) -> Outcome<Scope<'a>> {
        let mut scope = self.file_scope.inner(Mode::Exact);
        parameters::of_block(self.block.parameters, &self.arguments, at_use, &mut scope)?;
        Ok(scope)
    }

    pub fn site(&self, index: u64, within: Option<usize>) -> UseSite {
        let site = Site { span: self.row.span_of("name"), within };
        UseSite { site, index: self.repeat.map(|_| index) }
    }

    /// Adds this use to a fault that arose in one of its repetitions.
    pub fn blame(&self, index: u64, fault: Fault) -> Fault {
        let (fault, row) = (fault.at(self.row.span_of("use")), self.row.span);
        // A site that knows its use is shown with it anyway.
        if fault.site().is_some_and(|site| site.within.is_some()) {
            return fault;
        }
        let is_in_row =
            |Site { span, .. }| span.file == row.file && (row.start..row.end).contains(&span.start);
        if self.repeat.is_none() && fault.site().is_some_and(is_in_row) {
            return fault;
        }
        let used = self.site(index, None);
        fault.also(used.site, used.label())
    }
}

fn arguments<'a>(row: &'a Term, block: &Block) -> Outcome<Vec<Option<&'a Term>>> {
    let names = || block.parameters.iter().map(|field| field.name.as_str());
    let positions: HashMap<_, _> = names().zip(0..).collect();
    let mut arguments = vec![None; block.parameters.len()];
    for given in row.record("params")? {
        let Some(&position) = positions.get(given.name.as_str()) else {
            let fault = Fault::unknown("parameter", &given.name, names()).at(given.span);
            return Err(fault.also(block.term.span_of("name"), "this block does not declare it"));
        };
        arguments[position] = Some(&given.value);
    }
    Ok(arguments)
}

/// Pays for the uses in a graph or a block, and for theirs, without making a row.
pub(super) fn measure(body: &Term, scope: &Scope, context: Context, depth: usize) -> Outcome<()> {
    let budget = scope.budget;
    for row in body.list("nodes")?.iter().filter(|row| is_use(row)) {
        if depth == limits::BLOCK_DEPTH {
            let title = format!("uses nest deeper than the limit of {}", limits::BLOCK_DEPTH);
            return Err(Fault::limit(title).at(row.span_of("use")));
        }
        let used = Use::read(row, scope, context)?;
        // A repetition with the parameters of the one before has its cost too.
        let mut last: Option<(Params, Cost)> = None;
        let mut repetition = |index| {
            let inside = used.scope_inside(&used.scope_at(index, scope))?;
            if let Some((_, cost)) = last.as_ref().filter(|(values, _)| *values == inside.values) {
                return budget.spend(*cost);
            }
            let before = budget.spent();
            measure(used.block.term, &inside, context, depth + 1)?;
            last = Some((inside.values, budget.spent().since(before)));
            Ok(())
        };
        for index in 0..used.count() {
            repetition(index).map_err(|fault| used.blame(index, fault))?;
        }
    }
    Ok(())
}
