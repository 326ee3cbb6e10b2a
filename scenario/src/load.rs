//! The calls that a client offers. Only this type says what a rate, a burst or a loop means.

use std::time::Duration;

use crate::model::{Bursts, Client, CurvePoint, Loop, Spike};

/// A looping worker starts no more than one call in this time, so that one whose calls are refused
/// at once cannot stop the clock. It is also what tokio's timer can keep to.
pub(crate) const SHORTEST_TURN: Duration = Duration::from_millis(1);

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
    /// Likewise, at a rate that changes.
    Curve {
        /// Each rate holds until the next. They are in order of time.
        points: Vec<CurvePoint>,
        /// Windows in which the rate is multiplied. They do not overlap.
        spikes: Vec<Spike>,
    },
    /// In groups.
    Bursts(Bursts),
    /// Whenever one of its workers is free.
    Loop {
        /// The workers and their pause.
        pool: Loop,
        /// About how long a call takes while nothing waits or fails. It is only for estimates.
        usual_call: Duration,
    },
}

/// The rate from each instant at which a curve or a spike changes it.
pub(crate) fn steps(points: &[CurvePoint], spikes: &[Spike]) -> Vec<CurvePoint> {
    let edges = spikes.iter().flat_map(|spike| [spike.from, spike.to]);
    let mut edges: Vec<Duration> = points.iter().map(|point| point.at).chain(edges).collect();
    edges.sort_unstable();
    edges.dedup();
    let step = |at: Duration| {
        let begun = &points[..points.partition_point(|point| point.at <= at)];
        let spike = spikes.iter().find(|it| (it.from..it.to).contains(&at));
        let rate = begun.last().map_or(0.0, |it| it.rate) * spike.map_or(1.0, |it| it.times);
        CurvePoint { at, rate }
    };
    edges.into_iter().map(step).collect()
}

/// The mean number of calls that `steps` start before `end`.
fn calls_under(steps: &[CurvePoint], end: Duration) -> f64 {
    let ends = steps.iter().skip(1).map(|next| next.at).chain([end]);
    (steps.iter().zip(ends))
        .map(|(step, until)| step.rate * until.min(end).saturating_sub(step.at).as_secs_f64())
        .sum()
}

fn loop_rate(pool: Loop, usual_call: Duration) -> f64 {
    let turn = pool.pause.saturating_add(usual_call).max(SHORTEST_TURN);
    f64::from(pool.workers) / turn.as_secs_f64()
}

impl Load {
    pub(crate) fn of(client: &Client, usual_call: Duration) -> Self {
        let spikes = client.spikes.clone();
        match (client.bursts, client.looping, client.curve.clone()) {
            (Some(bursts), ..) => Self::Bursts(bursts),
            (_, Some(pool), _) => Self::Loop { pool, usual_call },
            (.., Some(points)) => Self::Curve { points, spikes },
            _ => Self::Poisson {
                rate: client.rate.unwrap_or(0.0),
                spikes,
            },
        }
    }

    /// `rate` calls a second throughout.
    pub fn steady(rate: f64) -> Self {
        let spikes = Vec::new();
        Self::Poisson { rate, spikes }
    }

    /// The windows in which it is above or below its usual rate.
    pub fn spikes(&self) -> &[Spike] {
        match self {
            Self::Poisson { spikes, .. } | Self::Curve { spikes, .. } => spikes,
            Self::Bursts(_) | Self::Loop { .. } => &[],
        }
    }

    /// Its groups of calls that start together, if it has them.
    pub fn bursts(&self) -> Option<Bursts> {
        match self {
            Self::Bursts(bursts) => Some(*bursts),
            _ => None,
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
            Self::Curve { points, spikes } => calls_under(&steps(points, spikes), duration),
            Self::Bursts(bursts) => f64::from(bursts.count) * f64::from(bursts.size),
            Self::Loop { .. } => self.peak_rate() * duration.as_secs_f64(),
        }
    }

    /// Calls a second that go on for all of `duration`. Spikes and passing bursts are shocks, and
    /// a curve counts at its mean.
    pub fn steady_rate(&self, duration: Duration) -> f64 {
        match *self {
            Self::Poisson { rate, .. } => rate,
            Self::Curve { ref points, .. } => {
                calls_under(points, duration) / duration.as_secs_f64()
            }
            Self::Loop { pool, usual_call } => loop_rate(pool, usual_call),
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
            Self::Curve {
                ref points,
                ref spikes,
            } => (steps(points, spikes).iter().map(|step| step.rate)).fold(0.0, f64::max),
            Self::Loop { pool, usual_call } => loop_rate(pool, usual_call),
            Self::Bursts(Bursts {
                count: count @ 2..,
                size,
                every: Some(every),
            }) => f64::from(size) * every.as_secs_f64().recip().min(count.into()),
            Self::Bursts(_) => 0.0,
        }
    }
}
