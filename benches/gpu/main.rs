//! The benchmarks that need a GPU. Each part prints a line of JSON for each of its figures, and
//! `tests/gpu/run` turns those into a table; see docs/gpu-testing.md.

mod affinity;
mod bandwidth;
mod blend;
mod bus;
mod by_hand;
mod decoder;
mod encoder;
mod kernel_cases;
mod measure;
mod overhead;
mod pictures;
mod pipelines;
mod policies;

use std::path::Path;

use measure::{Bench, Outcome};

const USAGE: &str = "usage: gpu [--tiny] issue | replay | costs | policies | networks | bandwidth \
                     | bus | pipelines | first-batch | pictures FILE.npy | decoder FOLDER \
                     | encoder FOLDER | start AFFINITY";

/// Warnings say why a capture failed, or why workers are not pinned.
struct Warnings;

impl log::Log for Warnings {
    fn enabled(&self, _: &log::Metadata) -> bool {
        true
    }

    fn log(&self, record: &log::Record) {
        eprintln!("warning: {}", record.args());
    }

    fn flush(&self) {}
}

fn main() -> Outcome {
    log::set_logger(&Warnings).map_err(|taken| taken.to_string())?;
    log::set_max_level(log::LevelFilter::Warn);
    let arguments: Vec<String> = std::env::args().skip(1).filter(|it| it != "--bench").collect();
    let (tiny, part): (Vec<_>, Vec<_>) =
        arguments.iter().map(String::as_str).partition(|&it| it == "--tiny");
    let bench = || Bench::new(!tiny.is_empty());
    match part[..] {
        ["issue"] => overhead::issue(&bench()?),
        ["replay"] => overhead::replay(&bench()?),
        ["costs"] => overhead::costs(&bench()?),
        ["policies"] => policies::real_kernels(&bench()?),
        ["networks"] => policies::networks(&bench()?),
        ["bandwidth"] => bandwidth::measure(&bench()?),
        ["bus"] => bus::measure(&bench()?),
        ["pipelines"] => pipelines::measure(&bench()?),
        ["first-batch"] => pipelines::first_batch(&bench()?),
        ["pictures", file] => pictures::measure(&bench()?, Path::new(file)),
        ["decoder", folder] => decoder::measure(&bench()?, Path::new(folder)),
        ["encoder", folder] => encoder::measure(&bench()?, Path::new(folder)),
        ["start", affinity] => affinity::start(&bench()?, affinity.parse()?),
        // A bare `cargo bench` comes here, on any machine.
        [] => {
            eprintln!("nothing measured: these need a GPU, and tests/gpu/run starts them\n{USAGE}");
            Ok(())
        }
        _ => Err(USAGE.into()),
    }
}
