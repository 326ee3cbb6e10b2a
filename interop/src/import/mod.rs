//! A scenario from what a system has recorded: access logs, a table, or a Prometheus query.
//!
//! Each reader adds to one timeline, whose size does not grow with the files. The scenario is
//! then worked out from that alone.

mod access;
mod bin;
mod curve;
mod draft;
mod envoy;
mod hosts;
mod incident;
mod nginx;
mod numbers;
mod options;
mod prometheus;
mod queueing;
mod series;
mod status;
mod table;
mod timeline;
mod times;

use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use stormbreak_measure::parse::opens_an_array;
use stormbreak_scenario::Scenario;
use stormbreak_scenario::encoding::utf8_reader;

pub use self::bin::Bin;
pub use self::options::Options;
pub use self::timeline::Observed;
use self::timeline::Timeline;

/// The start of a file, from which its kind and its ways of writing are worked out.
const HEAD_BYTES: u64 = 4 << 20;

/// A scenario, and what it was made from.
#[derive(Debug)]
pub struct Imported {
    /// The scenario's file, with each guess marked in a comment.
    pub yaml: String,
    /// The same, loaded.
    pub scenario: Scenario,
    /// What the files show.
    pub observed: Observed,
    /// What a reader should know, a sentence each.
    pub notes: Vec<String>,
}

/// Reads `files` as one record. `-` is standard input.
///
/// # Errors
///
/// If one cannot be read or is ambiguous, or they hold no calls.
pub fn import(files: &[PathBuf], options: &Options) -> Result<Imported> {
    let (mut timeline, mut seen) = (Timeline::new(options), Vec::new());
    for file in files {
        let identity = file.canonicalize().unwrap_or_else(|_| file.clone());
        if !seen.contains(&identity) {
            seen.push(identity);
            read(file, options, &mut timeline)?;
        }
    }
    let (observed, mut notes) = timeline.finish()?;
    let stem = files
        .first()
        .and_then(|file| file.file_stem())
        .filter(|stem| *stem != "-");
    let name = stem.map_or("imported".into(), |stem| stem.to_string_lossy());
    let yaml = draft::yaml(&name, &observed, options, &mut notes);
    let scenario = stormbreak_scenario::parse(&yaml, "the scenario", &[])
        .context("this is more than a scenario can hold; narrow it with --from and --to")?;
    Ok(Imported {
        yaml,
        scenario,
        observed,
        notes,
    })
}

fn read(file: &Path, options: &Options, timeline: &mut Timeline) -> Result<()> {
    let name = file.display().to_string();
    let (mut head, unreadable) = (Vec::new(), || format!("cannot read {name}"));
    let source: Box<dyn Read> = match &*name {
        "-" => Box::new(io::stdin().lock()),
        _ => Box::new(File::open(file).with_context(unreadable)?),
    };
    let mut source = utf8_reader(source).with_context(unreadable)?;
    source
        .by_ref()
        .take(HEAD_BYTES)
        .read_to_end(&mut head)
        .with_context(unreadable)?;
    ensure!(
        !head.starts_with(b"\x1f\x8b"),
        "{name} is compressed; pipe it through `gzip -dc` and name `-` as the file"
    );
    ensure!(
        !head.starts_with(b"PK\x03\x04"),
        "{name} is a workbook or an archive; save the sheet as CSV"
    );
    let text = String::from_utf8_lossy(&head).into_owned();
    ensure!(
        !opens_an_array(&head),
        "{name} is one JSON array, and a log has an object on each line; pipe it through `jq -c '.[]'`"
    );
    let whole = Cursor::new(head).chain(source);
    if prometheus::knows(&text) {
        prometheus::read(whole, options, timeline).context(name)
    } else if let Some(read_line) = [envoy::text, envoy::json, nginx::combined]
        .into_iter()
        .find(|&it: &access::Reader| access::suits(it, &text))
    {
        access::read(&name, whole, read_line, timeline)
    } else {
        table::read(&name, &text, whole, options, timeline).context(name)
    }
}
