//! One mode's load on each service over time, against its capacity, and its queue.

use stormbreak_measure::{Bins, ServiceSlice};
use stormbreak_scenario::MILLISECOND;

use super::view::{BAD_NEWS, REQUESTS, View, bin_width, centred, layer, outcome_band, seconds};
use crate::chart::{Axis, Figure, Panel, color};
use crate::graph::{Focus, Lane};
use crate::text::{self, counted, grouped, multiple, sentence};
use crate::words;

pub(super) const MOST_SERVICES: usize = 8;
const MOST_BINS: u64 = 200;
/// A capacity this many times the peak load would flatten it, and is only written.
const FAR_ABOVE: f64 = 4.0;

pub(super) fn figure(view: &View, lane: &Lane, focus: &Focus) -> Option<Figure> {
    let drawn: Vec<(usize, &Bins<ServiceSlice>)> = (focus.services().iter())
        .filter_map(|name| lane.place(name))
        .filter_map(|place| Some((place, lane.series.services.get(place)?)))
        .collect();
    if drawn.iter().all(|(_, bins)| bins.span() == 0) {
        return None;
    }
    let width = bin_width(drawn.iter().map(|it| it.1), MOST_BINS, 100 * MILLISECOND);
    let panels = drawn.iter().flat_map(|&(service, bins)| {
        let bins = bins.regrouped(width);
        [
            Some(load(view, lane, service, &bins)),
            queue(view, lane.name(service), &bins),
        ]
    });
    let all = lane.outline.services.len();
    let left_out = match drawn.len() {
        count if count < all => format!(
            "Of {}, these are the {count} that fared worst or lead to them. ",
            counted(all as u64, "service")
        ),
        _ => String::new(),
    };
    let remark = format!(
        "{left_out}Each row has its own scale. Attempts count on their own hop, so retries further \
         up arrive as more first attempts."
    );
    let subject = format!("the load on each service under {}", lane.mode.name);
    let verdict = sentence(&words::verdict(lane.mode));
    Some(
        (view.figure(&subject, width, &remark))
            .subtitle(format!("{} {verdict}", view.about()))
            .panel_height(100)
            .panels(panels.flatten()),
    )
}

fn load(view: &View, lane: &Lane, service: usize, bins: &Bins<ServiceSlice>) -> Panel {
    let (name, width) = (lane.name(service), seconds(bins.width()));
    let arrivals = bins
        .as_slice()
        .iter()
        .map(|it| it.first_attempts + it.retries);
    let peak = arrivals.max().unwrap_or(0) as f64 / width;
    let capacity = lane.outline.services[service].capacity;

    let amplification = lane.service(name).and_then(|it| it.amplification);
    let mut notes: Vec<String> = Vec::new();
    notes.extend(amplification.map(|by| format!("{} its normal load", multiple(by))));
    notes.extend(capacity.map(|most| format!("capacity {} a second", rate(most))));
    let (first, own) = (lane.first_fall(name), lane.own_fall(name));
    notes.extend(first.map(|it| {
        format!(
            "fell first, {} at {}",
            it.trouble.word(),
            text::seconds(it.at)
        )
    }));
    let later =
        own.filter(|own| first.is_none_or(|first| first.trouble.word() != own.trouble.word()));
    notes.extend(later.map(|it| format!("{} at {}", it.trouble.word(), text::seconds(it.at))));

    let layers = [
        layer("first attempts", color::SKY, bins, |slice| {
            slice.first_attempts
        }),
        layer(view.retries(), color::ORANGE, bins, |slice| slice.retries),
    ];
    let outcomes = |it: &ServiceSlice| (it.successes, it.successes + it.failures + it.timeouts);
    let mut panel = (view.timed_at(name, &text::shortened(name), Axis::new(REQUESTS)))
        .note(notes.join("; "))
        .stack(width, layers);
    if let Some(capacity) = capacity.filter(|&it| it <= FAR_ABOVE * peak) {
        let ends = [(0.0, capacity), (seconds(view.span), capacity)];
        panel = panel.dashed("capacity while all is well", color::INK, ends);
    }
    if own.is_some() {
        panel = panel.note_color(BAD_NEWS);
    }
    (panel.ribbon(outcome_band(bins, outcomes)))
        .key("band: attempts succeeding", color::GREEN)
        .key("failing", color::RED)
}

/// `None` if no request ever found one.
fn queue(view: &View, name: &str, bins: &Bins<ServiceSlice>) -> Option<Panel> {
    let slices = bins.as_slice();
    slices.iter().find(|slice| slice.queue_depth > 0)?;
    // With no request to find it, the queue's length is unknown rather than 0.
    let depths = slices
        .iter()
        .map(|slice| match slice.first_attempts + slice.retries {
            0 => f64::NAN,
            _ => slice.queue_depth.into(),
        });
    let title = format!("{}: queue", text::shortened(name));
    let panel = view.timed_at(name, &title, Axis::new("requests waiting"));
    Some((panel.note("the longest that a request found")).line(
        "",
        color::BLUE,
        centred(bins.width(), depths),
    ))
}

fn rate(per_second: f64) -> String {
    match per_second {
        ..10.0 => format!("{per_second:.2}"),
        _ => grouped(per_second),
    }
}
