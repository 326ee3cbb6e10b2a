//! The pictures of a comparison.

mod budget;
mod graph;
mod over_time;
mod requests;
mod services;
mod view;
mod waits;

use std::collections::HashSet;

use stormbreak_measure::results::Results;

use crate::chart::Figure;
use crate::folder::file_name;
use crate::graph::{Focus, Lane};
pub(crate) use view::View;

pub(crate) struct Picture {
    pub(crate) file: String,
    /// What it shows, for a reader who cannot see it.
    pub(crate) caption: String,
    pub(crate) figure: Figure,
}

/// The pictures that compare modes, then those of each mode. `lanes` are the modes on a graph.
pub(crate) fn pictures(results: &Results, lanes: &[Lane]) -> Vec<Picture> {
    let view = View::new(results);
    let mut taken = HashSet::new();
    let mut pictures = Vec::new();
    let mut add = |name: &str, caption: &str, figure: Figure| {
        let mut stem = file_name(name);
        // Some file systems ignore case, and a mode may have the name of another picture.
        while !taken.insert(stem.to_lowercase()) {
            stem.push('_');
        }
        pictures.push(Picture {
            file: format!("{stem}.png"),
            caption: caption.to_owned(),
            figure,
        });
    };
    if !lanes.is_empty() {
        let caption = "The graph of services under each mode, with the load on each hop";
        add("graph", caption, graph::figure(&view, lanes));
    }
    let caption = "Requests a second under each mode, on common axes";
    add("all-modes", caption, requests::all_modes(&view));
    let caption = "Goodput, offered load, queue depth and latency over time";
    add("over-time", caption, over_time::figure(&view));
    if let Some(figure) = waits::figure(&view) {
        add("waits", "The waits between attempts", figure);
    }
    if let Some(figure) = budget::figure(&view) {
        add(
            "budget",
            "The retry budget as a controller moved it",
            figure,
        );
    }
    for (mode, series) in view.modes() {
        let caption = format!("Requests and their outcomes under {}", mode.name);
        add(
            &mode.name,
            &caption,
            requests::one_mode(&view, mode, series),
        );
    }
    let focus = Focus::new(lanes, services::MOST_SERVICES);
    for lane in lanes {
        if let Some(figure) = services::figure(&view, lane, &focus) {
            let mode = &lane.mode.name;
            let caption = format!("The load on each service under {mode}");
            add(&format!("services-{mode}"), &caption, figure);
        }
    }
    pictures
}

/// The picture of a budget over time, if a controller steered any of the modes.
pub fn budget_figure(results: &Results) -> Option<Figure> {
    budget::figure(&View::new(results))
}
