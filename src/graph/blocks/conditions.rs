//! `when` on a use, as the `when` of each of its nodes. `skipped` has what the use then leaves.

use super::{
    expander::Expander,
    fault::{Fault, Outcome},
    frame::Frame,
    mentions,
    reader::optional,
    term::Term,
};
use crate::{
    graph::syntax::NodeRow,
    ops,
    program::Backend,
    text::{Site, Text},
};

impl Expander<'_> {
    /// Gives a node the condition of the uses around it.
    pub(super) fn inherit_condition(
        &mut self,
        node: &mut NodeRow<'static>,
        site: Site,
        frame: Frame,
    ) -> Outcome<()> {
        let when = match &node.when {
            Some(own) => Some(self.both(own, format!("{}.when", node.name), site, frame)?),
            // Its `otherwise` is left to be refused.
            None if !node.otherwise.is_empty() => None,
            None => frame.when.map(str::to_owned),
        };
        node.when = when.map(Text::from);
        Ok(())
    }

    /// The condition in force within a use, if it states one.
    pub(super) fn condition_of_use(
        &mut self,
        row: &Term,
        name: &str,
        at_use: Frame,
    ) -> Outcome<Option<String>> {
        let Some(own) = optional::<String>(row, "when", at_use.scope)? else {
            return match row.field("otherwise") {
                Some(term) => Err(Fault::new("`otherwise` needs `when`").at(term.span)),
                None => Ok(None),
            };
        };
        let (own, site) = (at_use.full_name(&own)?, at_use.site(row.span));
        self.both(&own, format!("{name}.use_when"), site, at_use).map(Some)
    }

    /// A condition that needs `own` and the frame's. If there is one, that takes a node `name`,
    /// which is `own` while the frame's is true, and else false.
    fn both(&mut self, own: &str, name: String, site: Site, frame: Frame) -> Outcome<String> {
        let Some(outer) = frame.when else { return Ok(own.to_owned()) };
        let row = NodeRow { when: Some(outer.to_owned().into()), ..copy(own, &name, Backend::Cpu) };
        self.add_node(row, site, frame)?;
        Ok(name)
    }

    /// Adds a node that no file has.
    pub(super) fn add_node(
        &mut self,
        row: NodeRow<'static>,
        site: Site,
        frame: Frame,
    ) -> Outcome<()> {
        for name in mentions::read(&row).chain([&*row.name]) {
            frame.scope.budget.spend_on(name)?;
        }
        self.graph.nodes.push(row);
        self.sources.rows.entry("nodes").or_default().push(site);
        Ok(())
    }
}

pub(super) fn copy(from: &str, to: &str, backend: Backend) -> NodeRow<'static> {
    let row = NodeRow::new(to.to_owned().into(), ops::COPY.into(), backend);
    NodeRow { inputs: [from.to_owned().into()].into(), ..row }
}
