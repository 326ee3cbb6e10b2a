//! How long a service takes over one request.

use std::time::Duration;

use rand::RngExt;
use rand_distr::{Exp1, StandardNormal};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::spelling::{DurationText, ShareText};
use crate::random::Generator;

/// The 99th percentile of the standard normal distribution.
const Z_99: f64 = 2.326_347_874_040_841;

/// The distribution of the time for which one request occupies a worker.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "Written", into = "Written")]
pub enum ServiceTime {
    /// Always the same.
    Constant {
        /// The time of every request.
        value: Duration,
    },
    /// Memoryless, as in the textbook queue.
    Exponential {
        /// The mean time.
        mean: Duration,
    },
    /// Skewed, with a tail as heavy as `sigma` makes it.
    Lognormal {
        /// The median time.
        median: Duration,
        /// The standard deviation of the time's logarithm.
        sigma: f64,
    },
    /// One of several distributions, such as a fast case and a slow one.
    Mixture {
        /// At least one. Their shares add up to 1, but for rounding.
        parts: Vec<MixturePart>,
    },
}

/// One case of a mixture.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[serde(expecting = "a part such as {share: 10%, service_time: {kind: constant, value: 2s}}")]
pub struct MixturePart {
    /// The share of requests that are of this case.
    #[serde(deserialize_with = "stormbreak::unstable::share::deserialize")]
    #[schemars(with = "ShareText")]
    pub share: f64,
    /// How long they take.
    pub service_time: ServiceTime,
}

/// Thirds written as 33% should pass.
const SHARE_ROUNDING: f64 = 0.011;

fn total_share(parts: &[MixturePart]) -> f64 {
    parts.iter().map(|part| part.share).sum()
}

impl Default for ServiceTime {
    fn default() -> Self {
        let value = Duration::ZERO;
        Self::Constant { value }
    }
}

impl ServiceTime {
    /// The mean, in seconds.
    pub fn mean_secs(&self) -> f64 {
        match *self {
            Self::Constant { value: mean } | Self::Exponential { mean } => mean.as_secs_f64(),
            Self::Lognormal { median, sigma } => median.as_secs_f64() * (sigma * sigma / 2.0).exp(),
            Self::Mixture { ref parts } => {
                let weighted = |part: &MixturePart| part.share * part.service_time.mean_secs();
                parts.iter().map(weighted).sum::<f64>() / total_share(parts)
            }
        }
    }

    /// Makes every time `factor` times as long.
    pub fn stretch(&mut self, factor: f64) {
        match self {
            Self::Constant { value: time }
            | Self::Exponential { mean: time }
            | Self::Lognormal { median: time, .. } => *time = time.mul_f64(factor),
            Self::Mixture { parts } => {
                (parts.iter_mut()).for_each(|part| part.service_time.stretch(factor));
            }
        }
    }

    /// One service time, in seconds.
    pub fn draw_secs(&self, generator: &mut Generator) -> f64 {
        let (scale, multiple) = self.draw(generator);
        scale.as_secs_f64() * multiple
    }

    /// One service time, as a multiple of a scale.
    #[inline]
    pub(crate) fn draw(&self, generator: &mut Generator) -> (Duration, f64) {
        match *self {
            Self::Constant { value } => (value, 1.0),
            Self::Exponential { mean } => (mean, generator.sample(Exp1)),
            Self::Lognormal { median, sigma } => {
                let normal: f64 = generator.sample(StandardNormal);
                (median, (sigma * normal).exp())
            }
            Self::Mixture { ref parts } => draw_from(parts, generator),
        }
    }
}

fn draw_from(parts: &[MixturePart], generator: &mut Generator) -> (Duration, f64) {
    let mut left = generator.random::<f64>() * total_share(parts);
    let drawn = parts.iter().find(|part| {
        left -= part.share;
        left < 0.0
    });
    (drawn.or(parts.last())).map_or((Duration::ZERO, 1.0), |it| it.service_time.draw(generator))
}

#[derive(Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
enum Kind {
    #[default]
    Constant,
    Exponential,
    Lognormal,
    Mixture,
}

// Flat rather than a tagged enum, which serde buffers, losing the line of a bad value.
#[skip_serializing_none]
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[serde(expecting = "a distribution such as {kind: constant, value: 5ms}")]
#[schemars(inline, extend("oneOf" = [
    {"properties": {"kind": {"const": "constant"}}, "required": ["value"], "maxProperties": 2},
    {"properties": {"kind": {"const": "exponential"}}, "required": ["mean"], "maxProperties": 2},
    {"properties": {"kind": {"const": "lognormal"}}, "required": ["median", "sigma"], "maxProperties": 3},
    {"properties": {"kind": {"const": "lognormal"}}, "required": ["median", "p99"], "maxProperties": 3},
    {"properties": {"kind": {"const": "mixture"}}, "required": ["parts"], "maxProperties": 2},
]))]
struct Written {
    kind: Kind,
    /// For `constant`: the time of every request.
    value: Option<DurationText>,
    /// For `exponential`: the mean time.
    mean: Option<DurationText>,
    /// For `lognormal`: the median time.
    median: Option<DurationText>,
    /// For `lognormal`: the standard deviation of the time's logarithm.
    sigma: Option<f64>,
    /// For `lognormal`, in place of `sigma`: the 99th percentile.
    p99: Option<DurationText>,
    /// For `mixture`: its cases.
    parts: Option<Vec<MixturePart>>,
}

impl TryFrom<Written> for ServiceTime {
    type Error = &'static str;

    fn try_from(written: Written) -> Result<Self, Self::Error> {
        let [value, mean, median, p99] = [written.value, written.mean, written.median, written.p99]
            .map(|text| text.map(|text| text.0));
        match (written.kind, value, mean, median, written.sigma, p99) {
            (Kind::Mixture, None, None, None, None, None) if let Some(parts) = written.parts => {
                if (total_share(&parts) - 1.0).abs() > SHARE_ROUNDING {
                    return Err("the shares of `parts` must add up to 100%");
                }
                Ok(Self::Mixture { parts })
            }
            (Kind::Mixture, ..) => Err("`mixture` takes `parts` and nothing else"),
            _ if written.parts.is_some() => Err("only `kind: mixture` takes `parts`"),
            (Kind::Constant, Some(value), None, None, None, None) => Ok(Self::Constant { value }),
            (Kind::Constant, ..) => Err("`constant` takes `value` and nothing else"),
            (Kind::Exponential, None, Some(mean), None, None, None) => {
                Ok(Self::Exponential { mean })
            }
            (Kind::Exponential, ..) => Err("`exponential` takes `mean` and nothing else"),
            (Kind::Lognormal, None, None, Some(median), Some(sigma), None) => {
                Ok(Self::Lognormal { median, sigma })
            }
            (Kind::Lognormal, None, None, Some(median), None, Some(p99)) => {
                if median.is_zero() || p99 < median {
                    return Err("`median` must be above zero, and `p99` at least `median`");
                }
                let sigma = p99.div_duration_f64(median).ln() / Z_99;
                Ok(Self::Lognormal { median, sigma })
            }
            (Kind::Lognormal, .., Some(_), Some(_)) => {
                Err("`sigma` and `p99` both set the tail; keep one of them")
            }
            (Kind::Lognormal, ..) => {
                Err("`lognormal` takes `median`, one of `sigma` and `p99`, and nothing else")
            }
        }
    }
}

impl From<ServiceTime> for Written {
    fn from(time: ServiceTime) -> Self {
        match time {
            ServiceTime::Constant { value } => Self {
                value: Some(DurationText(value)),
                ..Self::default()
            },
            ServiceTime::Exponential { mean } => Self {
                kind: Kind::Exponential,
                mean: Some(DurationText(mean)),
                ..Self::default()
            },
            ServiceTime::Lognormal { median, sigma } => Self {
                kind: Kind::Lognormal,
                median: Some(DurationText(median)),
                sigma: Some(sigma),
                ..Self::default()
            },
            ServiceTime::Mixture { parts } => Self {
                kind: Kind::Mixture,
                parts: Some(parts),
                ..Self::default()
            },
        }
    }
}
