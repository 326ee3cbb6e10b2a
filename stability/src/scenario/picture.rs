//! The map of load against stall length, a panel for each mode.

use std::f64::consts::SQRT_2;

use stormbreak_report::chart::{Axis, Cell, Color, Figure, Panel, color};
use stormbreak_report::text::{fraction, number};

use super::assessment::{Assessment, ModeAssessment};
use super::experiment::HORIZON_S;
use super::map::RecoveryMap;
use super::text::rate;

/// The upper ends of the colour bands, in seconds.
const BANDS: [f64; 4] = [3.0, 10.0, 60.0, HORIZON_S as f64];
const STUCK: Color = Color(240, 150, 125);

impl Assessment {
    /// The maps of recovery time, or nothing if no mode's backend can form a queue.
    pub fn picture(&self) -> Option<Figure> {
        let panel =
            |mode: &ModeAssessment| Some(self.panel(mode, mode.map.as_ref()?, mode.capacity?));
        let panels: Vec<Panel> = self.modes.iter().filter_map(panel).collect();
        let alone = panels.len() == 1;
        (!panels.is_empty()).then(|| {
            Figure::new(format!("{}: which stalls does it recover from?", self.scenario))
                .subtitle(
                    "The backend stops serving for a while and calls keep coming. The colour is the \
                     time from the end of the stall until the queue is empty and calls succeed again.",
                )
                .footnote(format!("Each load axis ends at the backend's capacity. Seed {}.", self.seed))
                .columns(if alone { 1 } else { 2 })
                .panel_height(if alone { 380 } else { 220 })
                .panels(panels)
        })
    }

    fn panel(&self, mode: &ModeAssessment, map: &RecoveryMap, capacity: f64) -> Panel {
        let shortest = map.stalls_s.iter().copied().fold(f64::INFINITY, f64::min) / SQRT_2;
        let longest = map.stalls_s.iter().copied().fold(0.0, f64::max) * SQRT_2;
        let x = Axis::new("steady load, calls a second").range(0.0..capacity);
        let y = Axis::new("length of the stall, seconds")
            .logarithmic()
            .range(shortest..longest)
            .ticks(map.stalls_s.iter().map(|&stall| (stall, fraction(stall))));
        let half_step = capacity / map.loads.len() as f64 / 2.0;
        let cells = map
            .stalls_s
            .iter()
            .zip(&map.recovery_s)
            .flat_map(|(stall, row)| {
                map.loads.iter().zip(row).map(move |(load, recovery)| Cell {
                    x: load - half_step..load + half_step,
                    y: stall / SQRT_2..stall * SQRT_2,
                    color: recovery.map_or(STUCK, shade),
                })
            });
        let finding = &mode.finding;
        let note = format!(
            "{}, safe up to {} ({})",
            finding.verdict,
            finding.safe_load(),
            mode.method
        );
        let mut panel = Panel::new(&mode.name, x, y).note(note).cells(cells);
        for band in BANDS {
            panel = panel.key(&format!("within {} s", number(band)), shade(band));
        }
        panel = panel.key(&format!("still down after {HORIZON_S} s"), STUCK);
        if self.load > 0.0 && self.load <= capacity {
            let label = format!("this scenario's load, {}", rate(self.load));
            panel = panel.dashed(
                &label,
                color::INK,
                [(self.load, shortest), (self.load, longest)],
            );
        }
        match finding
            .tipping_stall_s
            .filter(|stall| (shortest..longest).contains(stall))
        {
            Some(stall) => panel.dots(
                "shortest stall that sticks",
                color::INK,
                [(self.load, stall)],
            ),
            None => panel,
        }
    }
}

fn shade(recovery_s: f64) -> Color {
    let band = BANDS.partition_point(|&end| end < recovery_s);
    color::ramp(band as f64 / BANDS.len() as f64)
}
