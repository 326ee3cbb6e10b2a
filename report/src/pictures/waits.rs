//! A histogram of the waits between attempts, for each mode that waited.

use stormbreak_measure::WAIT_GROUPS;
use stormbreak_scenario::{MILLISECOND, SECOND};

use super::view::{View, bin_width, row_height, seconds};
use crate::chart::{Axis, Color, Figure, Layer, Panel, color};
use crate::text::grouped;

const MOST_BINS: u64 = 130;
const COLORS: [Color; WAIT_GROUPS] = [
    color::BLUE,
    color::ORANGE,
    color::GREEN,
    color::PURPLE,
    color::GREY,
];

pub(super) fn figure(view: &View) -> Option<Figure> {
    let waited = || view.modes().filter(|(_, series)| series.waits.span() > 0);
    let span = waited().map(|(_, series)| series.waits.span()).max()?;
    let bin = bin_width(
        waited().map(|(_, series)| &series.waits),
        MOST_BINS,
        MILLISECOND,
    );
    let (unit, width) = if span > 2 * SECOND {
        ("seconds", seconds(bin))
    } else {
        ("milliseconds", bin as f64 / MILLISECOND as f64)
    };
    let end = (span.div_ceil(bin) + 1).max(10) as f64 * width;
    let panels = waited().map(|(mode, series)| {
        let bins = series.waits.regrouped(bin);
        let bins = bins.as_slice();
        let layers = COLORS.into_iter().enumerate().map(|(group, color)| Layer {
            label: match group + 1 {
                WAIT_GROUPS => "before later retries".to_owned(),
                retry => format!("before retry {retry}"),
            },
            color,
            values: bins.iter().map(|counts| counts.0[group] as f64).collect(),
        });
        let total: u64 = bins.iter().flat_map(|counts| counts.0).sum();
        let x = Axis::new(format!("length of the wait, in {unit}")).range(0.0..end);
        Panel::new(&mode.name, x, Axis::new("number of waits"))
            .note(format!("{} in all", grouped(total as f64)))
            .stack(width, layers)
    });
    let remark = "Each mode has its own vertical scale.";
    let subject = view.either(
        "how long calls waited between attempts",
        "how long the clients' calls waited between attempts",
    );
    let figure = view.figure(subject, bin, remark);
    Some(
        figure
            .panel_height(row_height(waited().count()))
            .panels(panels),
    )
}
