//! Axes: their ranges, ticks and labels.

use std::ops::Range;

use plotters::coord::ranged1d::Ranged;
use plotters::coord::types::RangedCoordf64;

use crate::text::grouped;

/// plotters' search for ticks never ends on a range that overflows.
const LARGEST: f64 = 1e30;

/// One axis of a panel. Unless given a range, it runs from 0 to cover the data.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Axis {
    pub(super) label: String,
    range: Option<Range<f64>>,
    percent: bool,
    logarithmic: bool,
    ticks: Option<Vec<(f64, String)>>,
}

impl Axis {
    /// An axis that says what it measures, and in which unit.
    pub fn new(label: impl Into<String>) -> Self {
        Self {
            label: label.into(),
            ..Self::default()
        }
    }

    /// Fixes the range. What lies outside is drawn on its edge.
    pub fn range(mut self, range: Range<f64>) -> Self {
        self.range = Some(range);
        self
    }

    /// Labels 0.5 as 50%.
    pub fn percent(mut self) -> Self {
        self.percent = true;
        self
    }

    /// Gives each power of ten the same room.
    pub fn logarithmic(mut self) -> Self {
        self.logarithmic = true;
        self
    }

    /// Puts the ticks at these values, with these labels.
    pub fn ticks(mut self, ticks: impl IntoIterator<Item = (f64, String)>) -> Self {
        self.ticks = Some(ticks.into_iter().collect());
        self
    }

    /// Names the positions 0, 1, 2 and so on, and leaves half a step of room at each end.
    pub fn categories(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let ticks: Vec<_> = (names.into_iter().enumerate())
            .map(|(index, name)| (index as f64, name.into()))
            .collect();
        self.range(-0.5..ticks.len() as f64 - 0.5).ticks(ticks)
    }

    /// Settles the range on `values`, with at most about `most_ticks` ticks.
    pub(super) fn scale(&self, values: impl Iterator<Item = f64>, most_ticks: usize) -> Scale {
        let least = if self.logarithmic {
            1.0 / LARGEST
        } else {
            -LARGEST
        };
        let usable = |value: &f64| (least..=LARGEST).contains(value);
        let range = (self.range.clone())
            .filter(|range| usable(&range.start) && usable(&range.end) && has_room(range))
            .unwrap_or_else(|| self.cover(values.filter(usable)));
        let ticks = self.ticks.clone().unwrap_or_else(|| {
            let values = if self.logarithmic {
                let powers = range.start.log10().ceil() as i32..=range.end.log10().floor() as i32;
                let step = powers.clone().count().div_ceil(most_ticks + 1).max(1);
                (powers.step_by(step).map(|power| 10f64.powi(power))).collect()
            } else {
                RangedCoordf64::from(range.clone()).key_points(most_ticks)
            };
            values.iter().map(|&at| (at, self.tick_label(at))).collect()
        });
        Scale {
            range,
            logarithmic: self.logarithmic,
            ticks,
        }
    }

    fn cover(&self, values: impl Iterator<Item = f64>) -> Range<f64> {
        let (low, high) = values.fold((f64::MAX, f64::MIN), |(low, high), value| {
            (low.min(value), high.max(value))
        });
        if self.logarithmic {
            let (low, high) = if low > high { (1.0, 1.0) } else { (low, high) };
            let bottom = 10f64.powf(low.log10().floor());
            return bottom..(high * 1.3).max(bottom * 10.0);
        }
        let (low, high) = (low.min(0.0), high.max(0.0));
        Some(low * 1.05..high * 1.05)
            .filter(has_room)
            .unwrap_or(0.0..1.0)
    }

    fn tick_label(&self, value: f64) -> String {
        let (value, unit) = if self.percent {
            (value * 100.0, "%")
        } else {
            (value, "")
        };
        let value = (value * 1e6).round() / 1e6 + 0.0;
        if value >= 1000.0 && value.fract() == 0.0 {
            format!("{}{unit}", grouped(value))
        } else {
            format!("{value}{unit}")
        }
    }
}

fn has_room(range: &Range<f64>) -> bool {
    range.end - range.start > range.end.abs().max(1.0) * 1e-9
}

/// An axis whose range is settled.
pub(super) struct Scale {
    range: Range<f64>,
    logarithmic: bool,
    pub(super) ticks: Vec<(f64, String)>,
}

impl Scale {
    /// How far along the axis `value` lies, from 0 to 1.
    pub(super) fn share(&self, value: f64) -> f64 {
        let warp = |value: f64| if self.logarithmic { value.ln() } else { value };
        let Range { start, end } = self.range;
        (warp(value.clamp(start, end)) - warp(start)) / (warp(end) - warp(start))
    }
}
