//! Names that stand for other tensors: the inputs of blocks, and the results of uses.

use foldhash::HashMap;

use super::{
    budget::Budget,
    fault::{Fault, Outcome},
};
use crate::text::Site;

/// A full name, and where it is written.
#[derive(Clone)]
pub(super) struct Name {
    pub text: String,
    pub site: Site,
}

pub(super) enum Target {
    One(Name),
    /// One for each repetition of a use that is repeated side by side.
    Each(Vec<Name>),
}

impl Target {
    pub fn names(&self) -> &[Name] {
        match self {
            Self::One(name) => std::slice::from_ref(name),
            Self::Each(names) => names,
        }
    }
}

/// A tensor that a name stands for.
pub(super) struct Resolved<'a> {
    pub tensor: &'a str,
    /// The first name on the way that stands for this tensor alone.
    pub known_as: &'a str,
}

#[derive(Default)]
pub(super) struct Aliases {
    all: Vec<(Name, Target)>,
    positions: HashMap<String, usize>,
}

impl Aliases {
    pub fn add(&mut self, name: Name, mut target: Target, budget: &Budget) -> Outcome<()> {
        if let Target::One(one) = &mut target {
            if one.text == name.text {
                return Ok(());
            }
            // Without this short cut, a tensor that is handed down a chain has a long way back.
            if let Some(Target::One(further)) = self.get(&one.text) {
                budget.spend_on(&further.text)?;
                one.clone_from(further);
            }
        }
        if let Some(first) = self.positions.insert(name.text.clone(), self.all.len()) {
            return Err(
                Fault::duplicate("tensors", &name.text, self.all[first].0.site).at(name.site)
            );
        }
        self.all.push((name, target));
        Ok(())
    }

    /// In the aliases from the `first` on.
    pub fn rename_targets(&mut self, first: usize, old: &str, new: &str) {
        for (_, target) in &mut self.all[first..] {
            let names = match target {
                Target::One(name) => std::slice::from_mut(name),
                Target::Each(names) => names,
            };
            for name in names.iter_mut().filter(|name| name.text == old) {
                new.clone_into(&mut name.text);
            }
        }
    }

    pub fn all(&self) -> &[(Name, Target)] {
        &self.all
    }

    pub fn get(&self, name: &str) -> Option<&Target> {
        self.positions.get(name).map(|&position| &self.all[position].1)
    }

    /// The tensors that `name` stands for. A name that is no alias stands for itself.
    pub fn resolve<'a>(&'a self, name: &'a str, budget: &Budget) -> Outcome<Vec<Resolved<'a>>> {
        let mut found = Vec::new();
        let mut pending = vec![(Resolved { tensor: name, known_as: name }, 0)];
        while let Some((next, steps)) = pending.pop() {
            let Some(target) = self.get(next.tensor) else {
                found.push(next);
                continue;
            };
            if steps > self.all.len() {
                let title = format!("`{name}` is passed round in a circle, and no node writes it");
                return Err(Fault::new(title));
            }
            for Name { text, .. } in target.names().iter().rev() {
                budget.spend_on(text)?;
                let known_as = match target {
                    Target::One(_) => next.known_as,
                    Target::Each(_) => text,
                };
                pending.push((Resolved { tensor: text, known_as }, steps + 1));
            }
        }
        Ok(found)
    }

    /// The tensor that `name` stands for, where there is room for only one.
    pub fn resolve_one(&self, name: &str, budget: &Budget) -> Outcome<String> {
        match &self.resolve(name, budget)?[..] {
            [only] => Ok(only.tensor.to_owned()),
            all => Err(Fault::new(format!("`{name}` stands for {} tensors, not one", all.len()))
                .help("name one repetition, or give the use a `chain`")),
        }
    }
}
