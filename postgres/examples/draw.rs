//! Draws the figures that `bench/experiment.py` has gathered.

use std::fs;
use std::path::PathBuf;

use clap::Parser;
use serde::Deserialize;
use stormbreak_report::chart::{Axis, Figure, Panel, color};

#[derive(Parser)]
struct Args {
    figures: PathBuf,
    picture: PathBuf,
}

#[derive(Deserialize)]
struct SetUp {
    protection: String,
    rate: f64,
    seconds: f64,
    lock_at: f64,
    lock_seconds: f64,
    /// Successes in each second of the run with the lock.
    timeline: Vec<f64>,
    /// Goodput at each load.
    curve: Vec<(f64, f64)>,
}

fn goodput() -> Axis {
    Axis::new("successes a second").range(0.0..150.0)
}

fn over_time(set_up: &SetUp) -> Panel {
    let title = match set_up.protection.split_once('-') {
        Some((_, limit)) => format!("ConcurrencyLimit({limit}), LoadShed"),
        None if set_up.protection == "plain" => "Plain retries".to_owned(),
        None => "Stormbreak".to_owned(),
    };
    let time = Axis::new("seconds").range(0.0..set_up.seconds);
    let locked = set_up.lock_at..set_up.lock_at + set_up.lock_seconds;
    let offered = [0.0, set_up.seconds].map(|at| (at, set_up.rate));
    let served = (set_up.timeline.iter().zip(0..)).map(|(&count, at)| (f64::from(at) + 0.5, count));
    Panel::new(title, time, goodput())
        .window("table locked", color::RED, locked)
        .dashed("every request served", color::GREY, offered)
        .line("goodput", color::GREEN, served)
}

fn against_load(set_up: &SetUp) -> Panel {
    Panel::new("", Axis::new("requests a second"), goodput())
        .dashed("", color::GREY, [(0.0, 0.0), (150.0, 150.0)])
        .line("", color::GREEN, set_up.curve.iter().copied())
        .dots("", color::GREEN, set_up.curve.iter().copied())
}

fn main() -> anyhow::Result<()> {
    let args = Args::parse();
    let set_ups: Vec<SetUp> = serde_json::from_slice(&fs::read(args.figures)?)?;
    let figure = Figure::new("Two axum services over PostgreSQL, under k6")
        .subtitle("Above, the table is locked for a while. Below, the load rises past what the database can serve.")
        .columns(set_ups.len())
        .panel_height(190)
        .panels(set_ups.iter().map(over_time))
        .panels(set_ups.iter().map(against_load));
    Ok(fs::write(args.picture, figure.png()?)?)
}
