//! The plane of fresh and duplicate queues: which starts heal, and which do not.

use stormbreak_report::chart::{Axis, Cell, Color, Figure, Panel, color};

use super::analysis::{Analysis, landmark};
use super::rest::bisect;
use super::state::State;
use super::system::System;
use super::trajectory::Fate;

const ROWS: u32 = 200;
const ROUNDS_FOLLOWED: u32 = 20_000;
const ROUNDS_DRAWN: usize = 2_000;
const HEALS: Color = Color(205, 235, 222);
const FAILS: Color = Color(250, 218, 205);

/// Starts of the example paths, as shares of the picture's width and height.
const STARTS: [(f64, f64); 5] = [
    (0.05, 0.9),
    (0.12, 0.35),
    (0.47, 0.04),
    (0.7, 0.1),
    (0.4, 0.75),
];

impl Analysis {
    /// The plane, with its two regions, its resting points and a few paths.
    pub fn picture(&self) -> Figure {
        let plane = Plane::new(self);
        let x = Axis::new("fresh requests queued").range(0.0..plane.corner.fresh);
        let y = Axis::new("duplicates queued").range(0.0..plane.corner.duplicates);
        let panel = plane.marks(plane.paths(plane.regions(Panel::new("", x, y))));
        Figure::new("Which backlogs drain by themselves?")
            .subtitle(format!("{} {}", self.setting(), self.statement))
            .footnote("Each path starts at its dot and follows the two-queue model round by round.")
            .panel_height(520)
            .panel(panel)
    }
}

struct Plane<'a> {
    analysis: &'a Analysis,
    system: System,
    /// The far corner of what is shown.
    corner: State,
}

impl<'a> Plane<'a> {
    fn new(analysis: &'a Analysis) -> Self {
        let landmark = landmark(&analysis.parameters);
        let resting = analysis.rest.fixed_points.iter().map(|point| point.state);
        let least = State::new(
            2.25 * landmark.fresh,
            3.5 * landmark.duplicates.max(landmark.fresh / 2.0),
        );
        let corner = resting
            .chain([analysis.trajectory.from])
            .fold(least, |corner, shown| {
                State::new(
                    corner.fresh.max(1.1 * shown.fresh),
                    corner.duplicates.max(1.1 * shown.duplicates),
                )
            });
        Self {
            analysis,
            system: System::assemble(analysis.parameters),
            corner,
        }
    }

    fn drains(&self, start: State) -> bool {
        let rest = &self.analysis.rest;
        rest.every_start_drains()
            || Fate::within(ROUNDS_FOLLOWED, &self.system, rest, start).drains()
    }

    /// If a start drains then so does any with shorter queues, so each row has one edge to find.
    fn regions(&self, panel: Panel) -> Panel {
        let edge = |row: u32| {
            let duplicates = self.corner.duplicates * f64::from(row) / f64::from(ROWS);
            let drains = |fresh| self.drains(State::new(fresh, duplicates));
            (bisect(0.0, self.corner.fresh, 12, drains), duplicates)
        };
        let whole = Cell {
            x: 0.0..self.corner.fresh,
            y: 0.0..self.corner.duplicates,
            color: FAILS,
        };
        let outline = (0..=ROWS)
            .map(edge)
            .chain([(0.0, self.corner.duplicates), (0.0, 0.0)]);
        panel
            .cells([whole])
            .area("starts that drain", HEALS, outline)
            .key("starts that never do", FAILS)
    }

    fn paths(&self, mut panel: Panel) -> Panel {
        let examples =
            STARTS.map(|(x, y)| State::new(x * self.corner.fresh, y * self.corner.duplicates));
        for start in examples.map(|start| self.system.capped(start)) {
            let color = if self.drains(start) {
                color::GREEN
            } else {
                color::RED
            };
            panel = panel
                .line("", color, self.path(start))
                .dots("", color, [point(start)]);
        }
        let shock = &self.analysis.trajectory;
        let label = format!("from {}: {}", shock.from, shock.fate);
        panel.line(&label, color::BLUE, self.path(shock.from)).dots(
            "",
            color::BLUE,
            [point(shock.from)],
        )
    }

    fn path(&self, start: State) -> Vec<(f64, f64)> {
        self.clipped(self.system.path(start).take(ROUNDS_DRAWN))
    }

    /// The line through `states`, up to where it first leaves the picture.
    fn clipped(&self, states: impl IntoIterator<Item = State>) -> Vec<(f64, f64)> {
        let mut points: Vec<(f64, f64)> = Vec::new();
        for state in states {
            if self.corner.covers(state) {
                points.push(point(state));
                continue;
            }
            let Some(&(x, y)) = points.last() else { break };
            let reach = |from: f64, to: f64, end: f64| {
                if to > end {
                    (end - from) / (to - from)
                } else {
                    1.0
                }
            };
            let share = reach(x, state.fresh, self.corner.fresh).min(reach(
                y,
                state.duplicates,
                self.corner.duplicates,
            ));
            points.push((
                x + share * (state.fresh - x),
                y + share * (state.duplicates - y),
            ));
            break;
        }
        points.dedup();
        points
    }

    fn marks(&self, mut panel: Panel) -> Panel {
        for line in &self.analysis.rest.resting_lines {
            let end = line.to.unwrap_or(line.at(self.corner.total()));
            panel = panel.dashed(
                "line of resting points",
                color::INK,
                self.clipped([line.from, end]),
            );
        }
        for resting in &self.analysis.rest.fixed_points {
            let label = format!("rests at {}: {}", resting.state, resting.verdict());
            let color = match (resting.stable, resting.drained) {
                (true, true) => color::INK,
                (true, false) => color::ORANGE,
                (false, _) => color::PURPLE,
            };
            panel = panel.dots(&label, color, [point(resting.state)]);
        }
        panel
    }
}

fn point(state: State) -> (f64, f64) {
    (state.fresh, state.duplicates)
}
