//! The graph under each mode: how load multiplied on each hop, and which services gave way.

use super::view::{BAD_NEWS, GOOD_NEWS, View};
use crate::chart::{Arrow, Color, Diagram, Figure, Node, Stroke, color};
use crate::graph::{Focus, Lane, Link, MULTIPLIED, Trouble};
use crate::text::{counted, grouped, multiple, percent, seconds};
use crate::words;

/// Room for each of the library's modes, and `dirb`.
const MOST_MODES: usize = 14;
/// An amplification that is drawn as bad news.
const DOUBLED: f64 = 2.0;
/// Dark enough to be legible as text.
const WARNING: Color = Color(170, 100, 0);

pub(super) fn figure(view: &View, lanes: &[Lane]) -> Figure {
    let focus = Focus::new(lanes, Focus::MOST_SERVICES);
    let diagram = |lane: &Lane| {
        let (clients, services) = focus.names.split_at(focus.clients);
        let clients = clients.iter().map(|name| client(lane, name));
        let note_color = match lane.mode.recovered {
            Some(true) => GOOD_NEWS,
            Some(false) => BAD_NEWS,
            None => color::MUTED,
        };
        Diagram {
            title: lane.mode.name.clone(),
            note: (words::outcome(lane.mode), note_color),
            nodes: (clients.chain(services.iter().map(|name| service(lane, name)))).collect(),
            arrows: (focus.links.iter().map(|&link| arrow(lane, &focus, link))).collect(),
        }
    };
    let mut remarks: Vec<String> = words::left_out(&focus).into_iter().collect();
    if lanes.len() > MOST_MODES {
        remarks.push(format!(
            "Only the first {MOST_MODES} of {} modes are drawn.",
            lanes.len()
        ));
    }
    remarks.push(
        "Figures are of the whole run. An arrow gives its hop's attempts for each call. Normal load \
         is what a service would get if every first attempt succeeded."
            .to_owned(),
    );
    if view.runs() > 1 {
        remarks.push("What fell, and when, is from the first run.".to_owned());
    }
    (view.titled("where load multiplied", &remarks.join(" ")))
        .diagrams(lanes.iter().take(MOST_MODES).map(diagram))
}

fn client(lane: &Lane, name: &str) -> Node {
    let figures = lane.mode.clients.iter().find(|client| client.name == name);
    let calls = figures.and_then(|client| client.calls);
    let calls = calls.map(|calls| (counted(calls.round() as u64, "call"), color::MUTED));
    Node {
        name: name.to_owned(),
        lines: calls.into_iter().collect(),
        border: color::GREY,
        fill: color::PAPER,
    }
}

fn service(lane: &Lane, name: &str) -> Node {
    let mut lines = Vec::new();
    if let Some(figures) = lane.service(name) {
        let requests = figures
            .requests
            .map(|it| counted(it.round() as u64, "request"));
        lines.extend(requests.map(|requests| (requests, color::MUTED)));
        let load = |by| (format!("{} normal", multiple(by)), severity(by));
        lines.extend(figures.amplification.map(load));
    }
    let trouble = lane.own_fall(name).map(|fall| fall.trouble);
    let (border, fill) = match trouble {
        Some(Trouble::Overloaded(_)) => (BAD_NEWS, Color(252, 226, 218)),
        Some(_) => (WARNING, Color(255, 243, 214)),
        None => (color::GREY, Color(240, 245, 250)),
    };
    let first = lane.first_fall(name);
    lines.extend(first.map(|fall| (format!("fell first: {}", seconds(fall.at)), color::INK)));
    let began = first.map(|fall| fall.trouble.word());
    let state = trouble.map(|trouble| match began {
        Some(began) if began != trouble.word() => format!("{began}, then {}", trouble.word()),
        _ => trouble.word().to_owned(),
    });
    lines.extend(state.map(|state| (state, border)));
    Node {
        name: name.to_owned(),
        lines,
        border,
        fill,
    }
}

fn arrow(lane: &Lane, focus: &Focus, Link { from, to, skipped }: Link) -> Arrow {
    let drawn = |label, color, stroke| Arrow {
        from,
        to,
        label,
        color,
        stroke,
    };
    if skipped > 0 {
        let label = vec![
            format!("via {}", grouped(skipped as f64)),
            "not drawn".to_owned(),
        ];
        return drawn(label, color::MUTED, Stroke::Dashed);
    }
    let (caller, callee) = (focus.names[from], focus.names[to]);
    let hops: Vec<_> = (lane.outline.hops.iter())
        .filter(|hop| hop.from == caller && lane.name(hop.to) == callee)
        .collect();
    let Some(first) = hops.first() else {
        return drawn(Vec::new(), color::MUTED, Stroke::Absent);
    };
    let amplification = lane.hop(caller, callee).and_then(|hop| hop.amplification);
    let mut label = vec![amplification.map_or_else(|| "-".to_owned(), multiple)];
    let times: u64 = hops.iter().map(|hop| u64::from(hop.times)).sum();
    let is_alike = hops.iter().all(|hop| hop.share == first.share);
    let up_to = if is_alike { "each" } else { "at most" };
    label.extend((times > 1).then(|| format!("{} {up_to}", counted(times, "call"))));
    label.extend(
        (is_alike && first.share < 1.0).then(|| format!("{} need it", percent(first.share))),
    );
    let by = amplification.unwrap_or(1.0);
    drawn(label, severity(by), Stroke::Solid(1.3 * by.clamp(1.0, 3.5)))
}

fn severity(amplification: f64) -> Color {
    match amplification {
        DOUBLED.. => BAD_NEWS,
        MULTIPLIED.. => WARNING,
        _ => color::MUTED,
    }
}
