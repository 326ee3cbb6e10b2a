//! How long the backend takes over one request.

use std::time::Duration;

use rand::RngExt;
use rand_distr::{Exp1, StandardNormal};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::spelling::DurationText;
use crate::random::Generator;

/// The 99th percentile of the standard normal distribution.
const Z_99: f64 = 2.326_347_874_040_841;

/// The distribution of the time for which one request occupies a worker.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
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
        }
    }

    /// One service time, in seconds.
    pub fn draw_secs(&self, generator: &mut Generator) -> f64 {
        self.scale().1.as_secs_f64() * self.draw_multiple(generator)
    }

    /// The key and value that set the scale: every draw is a multiple of it.
    pub(crate) fn scale(&self) -> (&'static str, Duration) {
        match *self {
            Self::Constant { value } => ("value", value),
            Self::Exponential { mean } => ("mean", mean),
            Self::Lognormal { median, .. } => ("median", median),
        }
    }

    /// One service time, as a multiple of the scale.
    #[inline]
    pub(crate) fn draw_multiple(&self, generator: &mut Generator) -> f64 {
        match *self {
            Self::Constant { .. } => 1.0,
            Self::Exponential { .. } => generator.sample(Exp1),
            Self::Lognormal { sigma, .. } => {
                (sigma * generator.sample::<f64, _>(StandardNormal)).exp()
            }
        }
    }
}

#[derive(Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
enum Kind {
    #[default]
    Constant,
    Exponential,
    Lognormal,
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
}

impl TryFrom<Written> for ServiceTime {
    type Error = &'static str;

    fn try_from(written: Written) -> Result<Self, Self::Error> {
        let [value, mean, median, p99] = [written.value, written.mean, written.median, written.p99]
            .map(|text| text.map(|text| text.0));
        match (written.kind, value, mean, median, written.sigma, p99) {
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
        }
    }
}
