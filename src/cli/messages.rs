//! Prints the library's warnings and notes, and the traces that `RUST_LOG` asks for.

use env_filter::{Builder, Filter};
use log::{Level, LevelFilter, Log, Metadata, Record};

use super::common;

/// `traces` only adds to what is printed, since `RUST_LOG` may be meant for another program.
struct Messages {
    traces: Filter,
}

pub fn install() {
    let traces = Builder::from_env("RUST_LOG").build();
    log::set_max_level(traces.filter().max(LevelFilter::Info));
    let _ = log::set_logger(Box::leak(Box::new(Messages { traces })));
}

impl Log for Messages {
    fn enabled(&self, about: &Metadata) -> bool {
        about.target().starts_with("streamplan")
            && (about.level() <= Level::Info || self.traces.enabled(about))
    }

    fn log(&self, record: &Record) {
        if !self.enabled(record.metadata()) {
            return;
        }
        let (target, message) = (record.target(), record.args());
        match record.level() {
            Level::Error | Level::Warn => common::note(format_args!("warning: {message}")),
            Level::Info => common::note(format_args!("{message}")),
            Level::Debug | Level::Trace => common::note(format_args!("[{target}] {message}")),
        }
    }

    fn flush(&self) {}
}
