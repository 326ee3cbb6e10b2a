//! The map of load against stall length, a panel for each mode.

use std::f64::consts::SQRT_2;

use stormbreak_report::chart::{Axis, Cell, Color, Figure, Panel, color};
use stormbreak_report::text::{counted, fraction, number};

use super::assessment::{Assessment, ModeAssessment};
use super::experiment::HORIZON_S;
use super::map::RecoveryMap;
use super::text::rate;

/// The upper ends of the colour bands, in seconds before they are stretched.
const BANDS: [f64; 4] = [3.0, 10.0, 60.0, HORIZON_S as f64];
const STUCK: Color = Color(240, 150, 125);

impl Assessment {
    /// The maps of recovery time, or nothing if no mode has one.
    pub fn picture(&self) -> Option<Figure> {
        let panel = |mode: &ModeAssessment| self.panel(mode, mode.map.as_ref()?);
        let panels: Vec<Panel> = self.modes.iter().filter_map(panel).collect();
        let alone = panels.len() == 1;
        let (stalled, queue) = match self.is_graph() {
            true => ("One service", "every queue"),
            false => ("The backend", "the queue"),
        };
        let loops = self.modes.iter().any(|mode| mode.loops.is_some());
        let drained = if loops { "has drained" } else { "is empty" };
        let end = match (loops, self.is_graph()) {
            (true, _) => "where the loop's calls would wait out their timeout",
            (false, true) => "at the bottleneck's capacity",
            (false, false) => "at the backend's capacity",
        };
        (!panels.is_empty()).then(|| {
            Figure::new(format!("{}: which stalls does it recover from?", self.scenario))
                .subtitle(format!(
                    "{stalled} stops serving for a while and calls keep coming. The colour is the \
                     time from the end of the stall until {queue} {drained} and calls succeed again.",
                ))
                .footnote(format!("Each load axis ends {end}. Seed {}.", self.seed))
                .columns(if alone { 1 } else { 2 })
                .panel_height(if alone { 380 } else { 220 })
                .panels(panels)
        })
    }

    fn panel(&self, mode: &ModeAssessment, map: &RecoveryMap) -> Option<Panel> {
        // The panels share one legend.
        let horizon_s = self.modes.iter().map(|mode| mode.horizon_s).max()?;
        let bands = BANDS.map(|end| end * f64::from(horizon_s / HORIZON_S));
        let shade = |recovery_s| {
            let band = bands.partition_point(|&end| end < recovery_s);
            color::ramp(band as f64 / bands.len() as f64)
        };
        let half_step = *map.loads.first()?;
        let ceiling = map.loads.last()? + half_step;
        let shortest = map.stalls_s.iter().copied().fold(f64::INFINITY, f64::min) / SQRT_2;
        let longest = map.stalls_s.iter().copied().fold(0.0, f64::max) * SQRT_2;
        let x = Axis::new(match mode.loops {
            Some(_) => "load if no call waited, calls a second",
            None => "steady load, calls a second",
        });
        let x = x.range(0.0..ceiling);
        let y = Axis::new("length of the stall, seconds")
            .logarithmic()
            .range(shortest..longest)
            .ticks(map.stalls_s.iter().map(|&stall| (stall, fraction(stall))));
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
        let detail = match &map.service {
            Some(service) => format!("stalling {service}"),
            None => mode.method.to_string(),
        };
        let note = match mode.loops.and_then(|loops| loops.safe_workers) {
            Some(workers) => counted(workers, "worker"),
            None => mode.safe_load(),
        };
        let note = format!("{}, safe up to {note} ({detail})", finding.verdict);
        let mut panel = Panel::new(&mode.name, x, y).note(note).cells(cells);
        for band in bands {
            panel = panel.key(&format!("within {} s", number(band)), shade(band));
        }
        panel = panel.key("does not heal in time", STUCK);
        if self.load > 0.0 && self.load <= ceiling {
            let label = format!("this scenario's load, {}", rate(self.load));
            panel = panel.dashed(
                &label,
                color::INK,
                [(self.load, shortest), (self.load, longest)],
            );
        }
        Some(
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
            },
        )
    }
}
