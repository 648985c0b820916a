//! Prints the scheduling tables as Markdown.
//!
//! `cargo bench --bench scheduling -- [quality] [scale] [million] [FOLDER]`
//!
//! FOLDER holds graphs and their `reference.tsv`. Without a table's name, all three are printed.

mod reference;
mod shapes;

use std::{
    env, fmt, fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::Instant,
};

use reference::{Figures, Row};
use shapes::Shape;
use streamplan::Policy;

const TABLES: [&str; 3] = ["quality", "scale", "million"];

fn main() {
    let arguments = env::args().skip(1).filter(|argument| !argument.starts_with('-'));
    let (tables, folders): (Vec<_>, Vec<_>) = arguments.partition(|it| TABLES.contains(&&**it));
    let wanted = |table: &str| tables.is_empty() || tables.iter().any(|name| name == table);
    let folder = PathBuf::from(folders.first().map_or(reference::FOLDER, String::as_str));
    if wanted("quality") {
        let rows = reference::rows(&folder);
        minimal(&folder, &rows);
        auto(&folder, &rows);
    }
    if wanted("scale") {
        scale();
    }
    if wanted("million") {
        heading("Shape|Policy|1,000,000 nodes, s");
        for shape in Shape::ALL {
            println!("| {shape:?} | auto | {:.1} |", time_shape(shape, 1_000_000, "auto", 1));
        }
    }
}

fn heading(columns: &str) {
    let rule = "|---".repeat(columns.split('|').count());
    println!("\n| {} |\n{rule}|", columns.replace('|', " | "));
}

fn cell(row: &Row, column: &str) -> String {
    row.get(column).map_or("-".to_owned(), |value| value.to_string())
}

/// How often a figure equals its reference, among the graphs that have one.
#[derive(Clone, Copy, Default)]
struct Score {
    met: usize,
    known: usize,
}

impl Score {
    fn add(&mut self, figure: f64, reference: Option<f64>) {
        self.known += usize::from(reference.is_some());
        self.met += usize::from(reference == Some(figure));
    }
}

impl fmt::Display for Score {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {}", self.met, self.known)
    }
}

fn minimal(folder: &Path, rows: &[Row]) {
    heading(
        "Graph|Nodes|Streams: minimal|optimum|DALI|Nimble|Waits: minimal|optimum|DALI|\
         Arena / floor|largest first|Compile, ms",
    );
    let [mut streams_met, mut waits_met, mut dali_streams, mut dali_waits] = [Score::default(); 4];
    let mut ratios = Vec::new();
    for row in rows {
        let Figures { streams, waits, bytes, .. } = row.compile(folder, Policy::Minimal);
        let dfs = row.compile(folder, Policy::Dfs);
        streams_met.add(streams, row.get("min_streams"));
        waits_met.add(waits, row.get("min_waits"));
        dali_streams.add(dfs.streams, row.get("dali_streams"));
        dali_waits.add(dfs.waits, row.get("dali_waits_pruned"));
        let floor = row.get("floor_bytes").filter(|&floor| floor > 0.0);
        ratios.extend(floor.map(|floor| bytes / floor));
        let over_floor = |bytes: Option<f64>| {
            bytes
                .zip(floor)
                .map_or("-".to_owned(), |(bytes, floor)| format!("{:.3}", bytes / floor))
        };
        let cells = |columns: &[&str]| {
            columns.iter().map(|column| cell(row, column)).collect::<Vec<_>>().join(" | ")
        };
        println!(
            "| {} | {} | {streams} | {} | {waits} | {} | {} | {} | {:.0} |",
            row.name,
            cell(row, "nodes"),
            cells(&["min_streams", "dali_streams", "nimble_streams"]),
            cells(&["min_waits", "dali_waits"]),
            over_floor(Some(bytes)),
            over_floor(row.get("greedy_bytes")),
            1e3 * time_compile(&folder.join(format!("{}.ron", row.name)), "minimal", 3),
        );
    }
    let mean = (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp();
    let worst = ratios.into_iter().fold(1.0, f64::max);
    println!(
        "\n`minimal` has the fewest streams on {streams_met} graphs, and the fewest waits on \
         {waits_met}. Arena over floor: {mean:.4} in the geometric mean, {worst:.4} at worst. `dfs` \
         has DALI's streams on {dali_streams}, and its pruned waits on {dali_waits}."
    );
}

fn auto(folder: &Path, rows: &[Row]) {
    heading(
        "Graph|Streams|Modelled us: auto|HEFT on 8|one stream|auto / HEFT|Waits: auto|HEFT|\
         Compile, ms",
    );
    let (mut worst, mut own_waits, mut heft_waits) = (0.0_f64, 0.0, 0.0);
    for row in rows {
        let (Some(heft), Some(theirs)) = (row.get("heft8_us"), row.get("heft8_waits")) else {
            continue;
        };
        let Figures { streams, waits, time_us, .. } = row.compile(folder, Policy::Auto);
        if !row.name.starts_with("wf_") && !row.name.starts_with("trap_") {
            worst = worst.max(time_us / heft);
            own_waits += waits;
            heft_waits += theirs;
        }
        println!(
            "| {} | {streams} | {time_us:.1} | {heft} | {} | {:.3} | {waits} | {theirs} | {:.0} |",
            row.name,
            cell(row, "serial_us"),
            time_us / heft,
            1e3 * time_compile(&folder.join(format!("{}.ron", row.name)), "auto", 3),
        );
    }
    println!(
        "\nWithout `wf_*` and `trap_*`: at worst {worst:.3} of HEFT's modelled time, with \
         {own_waits} waits against {heft_waits} ({:.2}).",
        own_waits / heft_waits
    );
}

fn scale() {
    heading("Shape|Policy|5,000 nodes, s|50,000 nodes, s|Growth|100,000 nodes, s");
    for shape in Shape::ALL {
        for policy in ["auto", "dfs", "minimal"] {
            let small = time_shape(shape, 5_000, policy, 3);
            let medium = time_shape(shape, 50_000, policy, 2);
            // With its copies, this graph has more steps than `minimal` accepts.
            let large = if shape == Shape::HostAndDevice && policy == "minimal" {
                "refused".to_owned()
            } else {
                format!("{:.2}", time_shape(shape, 100_000, policy, 2))
            };
            let growth = medium / small;
            println!("| {shape:?} | {policy} | {small:.3} | {medium:.2} | {growth:.1} | {large} |");
        }
    }
}

fn time_shape(shape: Shape, nodes: usize, policy: &str, runs: usize) -> f64 {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, shape.text(nodes)).unwrap();
    time_compile(file.path(), policy, runs)
}

/// The least seconds that the whole command takes, in 4 GB of address space.
fn time_compile(graph: &Path, policy: &str, runs: usize) -> f64 {
    let folder = tempfile::tempdir().unwrap();
    let mut command = Command::new("sh");
    command.args(["-c", "ulimit -v 4000000 && exec \"$0\" \"$@\""]);
    command.args([env!("CARGO_BIN_EXE_streamplan"), "compile", "--policy", policy]).arg(graph);
    command.arg("-o").arg(folder.path().join("plan.ron")).stdout(Stdio::null());
    let time = |_| {
        let start = Instant::now();
        let output = command.output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        start.elapsed().as_secs_f64()
    };
    (0..runs).map(time).fold(f64::INFINITY, f64::min)
}
