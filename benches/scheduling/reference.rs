//! A folder of graphs with its `reference.tsv`, and the figures of their plans.

use std::{collections::BTreeMap, fs, path::Path};

use streamplan::{CompileOptions, Graph, Memory, Plan, Policy};

pub const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/scheduling/graphs");

pub struct Row {
    pub name: String,
    cells: BTreeMap<String, Option<f64>>,
}

impl Row {
    /// `None` where the table has a dash. A column that it lacks is a panic.
    pub fn get(&self, column: &str) -> Option<f64> {
        *self.cells.get(column).unwrap_or_else(|| panic!("{} has no `{column}`", self.name))
    }

    pub fn compile(&self, folder: &Path, policy: Policy) -> Figures {
        let graph = Graph::load(folder.join(format!("{}.ron", self.name))).unwrap();
        Figures::of(&graph.compile(&CompileOptions::new().policy(policy)).unwrap())
    }
}

pub fn rows(folder: &Path) -> Vec<Row> {
    let text = fs::read_to_string(folder.join("reference.tsv")).expect("reference.tsv");
    let mut lines = text.lines().map(|line| line.split('\t').collect::<Vec<_>>());
    let columns = lines.next().expect("a heading");
    let row = |cells: Vec<&str>| {
        let mut row = Row { name: cells[0].to_owned(), cells: BTreeMap::new() };
        for (column, cell) in columns.iter().zip(&cells).skip(1) {
            let number = (*cell != "-").then(|| cell.parse().expect("a number or a dash"));
            row.cells.insert(column.to_string(), number);
        }
        row
    };
    lines.map(row).collect()
}

pub struct Figures {
    pub streams: f64,
    pub waits: f64,
    pub bytes: f64,
    /// Modelled from the streams and waits as enforced, with 1 us for each wait across streams.
    pub time_us: f64,
}

impl Figures {
    pub fn of(plan: &Plan) -> Self {
        let mut finish: Vec<f64> = Vec::new();
        let mut free = vec![0.0; plan.streams()];
        for step in plan.steps() {
            let arrivals = step.waits().map(|other| {
                finish[other.index()] + if other.stream() == step.stream() { 0.0 } else { 1.0 }
            });
            let start = arrivals.fold(step.stream().map_or(0.0, |stream| free[stream]), f64::max);
            finish.push(start + step.cost_us());
            if let Some(stream) = step.stream() {
                free[stream] = start + step.cost_us();
            }
        }
        let arenas = [Memory::Device, Memory::Pinned, Memory::Host];
        Self {
            streams: plan.streams() as f64,
            waits: plan.steps().map(|step| step.waits().len() as f64).sum(),
            bytes: arenas.into_iter().map(|memory| plan.arena_bytes(memory) as f64).sum(),
            time_us: finish.into_iter().fold(0.0, f64::max),
        }
    }
}
