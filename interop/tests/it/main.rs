//! Other systems' files, in and out.
#![allow(clippy::unwrap_used)]

mod configs;
mod logs;
mod tables;

use std::path::PathBuf;

use clap::Parser;
use stormbreak_interop::import::{Imported, Options, import};
use tempfile::TempDir;

/// The texts as files, in a folder that lasts as long as its handle.
fn saved(texts: &[impl AsRef<[u8]>]) -> (TempDir, Vec<PathBuf>) {
    let folder = tempfile::tempdir().unwrap();
    let save = |(index, text): (usize, &_)| {
        let path = folder.path().join(format!("file-{index}"));
        std::fs::write(&path, text).unwrap();
        path
    };
    let paths = texts.iter().enumerate().map(save).collect();
    (folder, paths)
}

#[derive(Parser)]
struct Flags {
    #[command(flatten)]
    options: Options,
}

fn imported(text: impl AsRef<[u8]>, flags: &str) -> Result<Imported, String> {
    let flags = Flags::parse_from(["import"].into_iter().chain(flags.split_whitespace()));
    import(&saved(&[text]).1, &flags.options).map_err(|error| format!("{error:#}"))
}

/// A scenario's seconds, and the calls that it starts.
fn size(imported: &Imported) -> (f64, f64) {
    let scenario = &imported.scenario;
    (
        scenario.duration.as_secs_f64(),
        scenario.topology().expected_calls().round(),
    )
}
