//! The calls that a client offers. Only this type says what a rate, a spike or a burst means.

use std::time::Duration;

use crate::model::{Bursts, Spike};

/// When a client starts its calls.
#[derive(Clone, Debug, PartialEq)]
pub enum Load {
    /// At random instants, whether or not earlier calls have ended.
    Poisson {
        /// Calls a second.
        rate: f64,
        /// Windows in which that is multiplied. They do not overlap.
        spikes: Vec<Spike>,
    },
    /// In groups.
    Bursts(Bursts),
}

impl Load {
    /// `rate` calls a second throughout.
    pub fn steady(rate: f64) -> Self {
        let spikes = Vec::new();
        Self::Poisson { rate, spikes }
    }

    /// The windows in which it is above or below its usual rate.
    pub fn spikes(&self) -> &[Spike] {
        match self {
            Self::Poisson { spikes, .. } => spikes,
            Self::Bursts(_) => &[],
        }
    }

    /// Its groups of calls that start together, if it has them.
    pub fn bursts(&self) -> Option<Bursts> {
        match self {
            Self::Poisson { .. } => None,
            Self::Bursts(bursts) => Some(*bursts),
        }
    }

    /// The mean number of calls that it starts in a run of `duration`.
    pub fn expected_calls(&self, duration: Duration) -> f64 {
        let extra_secs = |spike: &Spike| {
            let length = spike.to.min(duration).saturating_sub(spike.from);
            (spike.times - 1.0) * length.as_secs_f64()
        };
        match self {
            Self::Poisson { rate, spikes } => {
                rate * (duration.as_secs_f64() + spikes.iter().map(extra_secs).sum::<f64>())
            }
            Self::Bursts(bursts) => f64::from(bursts.count) * f64::from(bursts.size),
        }
    }

    /// Calls a second that go on for all of `duration`. Spikes and passing bursts are shocks.
    pub fn steady_rate(&self, duration: Duration) -> f64 {
        match *self {
            Self::Poisson { rate, .. } => rate,
            Self::Bursts(Bursts {
                count: count @ 2..,
                size,
                every: Some(every),
            }) if every.saturating_mul(count) >= duration => f64::from(size) / every.as_secs_f64(),
            Self::Bursts(_) => 0.0,
        }
    }

    /// Calls a second at its busiest. A lone burst has no rate.
    pub fn peak_rate(&self) -> f64 {
        match *self {
            Self::Poisson { rate, ref spikes } => {
                rate * spikes.iter().map(|spike| spike.times).fold(1.0, f64::max)
            }
            Self::Bursts(Bursts {
                count: count @ 2..,
                size,
                every: Some(every),
            }) => f64::from(size) * every.as_secs_f64().recip().min(count.into()),
            Self::Bursts(_) => 0.0,
        }
    }
}
