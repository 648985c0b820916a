//! Imports go one way, so that the code has an order in which it can be read.
//!
//! A module may use its parent's own items and its children's. Siblings may not need each other.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

use petgraph::{Graph, algo::tarjan_scc};
use syn::{Attribute, Item, UseTree, visit::Visit};

/// Each imports only from those before it. docs/architecture.md lists them in this order.
const LAYERS: &str = "limits suggest user_code error files text tensor sync launcher pool cuda nvrtc \
                      source ops program profile check plan graph compile inspect runtime interop tune info";

type Name = Vec<String>;

#[derive(Default)]
struct Module {
    /// What each `use` brings into scope.
    aliases: BTreeMap<String, Name>,
    /// Every path that it writes, as written.
    mentions: Vec<Name>,
}

type Modules = BTreeMap<Name, Module>;

fn is_for_tests(attributes: &[Attribute]) -> bool {
    attributes.iter().any(|attribute| match &attribute.meta {
        syn::Meta::List(list) => list.path.is_ident("cfg") && list.tokens.to_string() == "test",
        other => other.path().is_ident("test"),
    })
}

impl Module {
    fn add_use(&mut self, mut path: Name, tree: &UseTree) {
        let (last, alias) = match tree {
            UseTree::Path(more) => {
                path.push(more.ident.to_string());
                return self.add_use(path, &more.tree);
            }
            UseTree::Group(group) => {
                return group.items.iter().for_each(|item| self.add_use(path.clone(), item));
            }
            UseTree::Glob(_) => return self.mentions.push(path),
            UseTree::Name(item) => (&item.ident, None),
            UseTree::Rename(item) => (&item.ident, Some(item.rename.to_string())),
        };
        path.extend((last != "self").then(|| last.to_string()));
        self.aliases.insert(alias.unwrap_or_else(|| path.last().unwrap().clone()), path.clone());
        self.mentions.push(path);
    }
}

impl Visit<'_> for Module {
    fn visit_item(&mut self, item: &Item) {
        match item {
            Item::Mod(item) if is_for_tests(&item.attrs) => {}
            Item::Fn(item) if is_for_tests(&item.attrs) => {}
            Item::Use(item) => self.add_use(Vec::new(), &item.tree),
            _ => syn::visit::visit_item(self, item),
        }
    }

    fn visit_visibility(&mut self, _: &syn::Visibility) {}

    fn visit_path(&mut self, path: &syn::Path) {
        if path.segments.len() > 1 {
            self.mentions.push(path.segments.iter().map(|it| it.ident.to_string()).collect());
        }
        syn::visit::visit_path(self, path);
    }
}

/// What `#[path = ".."]` says.
fn stated_path(attributes: &[syn::Attribute]) -> Option<String> {
    let attribute = attributes.iter().find(|it| it.path().is_ident("path"))?;
    match &attribute.meta.require_name_value().ok()?.value {
        syn::Expr::Lit(syn::ExprLit { lit: syn::Lit::Str(path), .. }) => Some(path.value()),
        _ => None,
    }
}

fn read(file: &Path, name: Name, modules: &mut Modules) {
    let syntax = syn::parse_file(&fs::read_to_string(file).unwrap()).unwrap();
    let is_folder = file.ends_with("mod.rs") || name.is_empty();
    let folder = if is_folder { file.parent().unwrap().into() } else { file.with_extension("") };
    for item in &syntax.items {
        let Item::Mod(child) = item else { continue };
        if child.content.is_none() && !is_for_tests(&child.attrs) {
            let stated = stated_path(&child.attrs).map(|path| file.with_file_name(path));
            let child = child.ident.to_string();
            let flat = stated.unwrap_or_else(|| folder.join(format!("{child}.rs")));
            let file = if flat.exists() { flat } else { folder.join(&child).join("mod.rs") };
            read(&file, [name.clone(), vec![child]].concat(), modules);
        }
    }
    let mut module = Module::default();
    module.visit_file(&syntax);
    modules.insert(name, module);
}

/// The module that defines what `path` means in `from`, through any re-exports.
fn resolve(modules: &Modules, from: &Name, path: &[String]) -> Name {
    let Some((first, rest)) = path.split_first() else { return from.clone() };
    let child = [from.clone(), vec![first.clone()]].concat();
    let next = match first.as_str() {
        "crate" => Vec::new(),
        "self" => from.clone(),
        "super" => from[..from.len().saturating_sub(1)].to_vec(),
        _ if modules.contains_key(&child) => child,
        _ => match modules[from].aliases.get(first) {
            Some(alias) if alias[0] != *first => {
                return resolve(modules, from, &[&alias[..], rest].concat());
            }
            _ => return from.clone(),
        },
    };
    resolve(modules, &next, rest)
}

/// Pairs of siblings of which the first, or a module within it, needs the second.
fn needs(root: &Path) -> BTreeSet<(String, String)> {
    let mut modules = Modules::new();
    read(root, Vec::new(), &mut modules);
    let mut pairs = BTreeSet::new();
    for (from, module) in &modules {
        for path in &module.mentions {
            let to = resolve(&modules, from, path);
            if let Some(parting) = from.iter().zip(&to).position(|(one, other)| one != other) {
                pairs.insert((from[..=parting].join("::"), to[..=parting].join("::")));
            }
        }
    }
    pairs
}

fn cycles(pairs: &BTreeSet<(String, String)>) -> Vec<String> {
    let (mut graph, mut nodes) = (Graph::<&str, ()>::new(), BTreeMap::new());
    for (from, to) in pairs {
        let [from, to] =
            [from, to].map(|it| *nodes.entry(it).or_insert_with(|| graph.add_node(it)));
        graph.add_edge(from, to, ());
    }
    let mut found = Vec::new();
    for ring in tarjan_scc(&graph).into_iter().filter(|ring| ring.len() > 1) {
        let is_inside = |name: &String| ring.contains(&nodes[name]);
        let edges = pairs.iter().filter(|(from, to)| is_inside(from) && is_inside(to));
        found.extend(edges.map(|(from, to)| format!("{from} -> {to}")));
    }
    found
}

#[test]
fn siblings_do_not_need_each_other() {
    for root in ["src/lib.rs", "src/cli/main.rs"] {
        let found = cycles(&needs(Path::new(root)));
        assert!(found.is_empty(), "these imports form cycles:\n{}", found.join("\n"));
    }
}

#[test]
fn layers_import_only_from_below() {
    let pairs = needs(Path::new("src/lib.rs"));
    let height = |name| LAYERS.split_whitespace().position(|layer| layer == name).expect(name);
    for (from, to) in pairs.iter().filter(|(from, _)| !from.contains("::")) {
        assert!(height(from) > height(to), "{from} imports {to}");
    }
    for above in ["graph", "compile"] {
        assert!(!pairs.contains(&("runtime".into(), above.into())), "runtime imports {above}");
    }
}

#[test]
fn a_cycle_is_found_through_re_exports() {
    let folder = tempfile::tempdir().unwrap();
    let files = [
        ("lib.rs", "mod a; mod b; mod c; use a::A;"),
        ("a.rs", "pub struct A(crate::b::B);"),
        ("b.rs", "use super::{A as Other, c}; pub struct B(Box<Other>);"),
        ("c.rs", "#[cfg(test)] mod tests { use crate::A; }"),
    ];
    for (name, text) in files {
        fs::write(folder.path().join(name), text).unwrap();
    }
    assert_eq!(cycles(&needs(&folder.path().join("lib.rs"))), ["a -> b", "b -> a"]);
}
