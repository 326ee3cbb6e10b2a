//! The settings of hedging.

use std::time::Duration;

use crate::SettingsError;

/// Sends another attempt beside one that is slow. The first success wins, and cancels the rest.
///
/// A hedge counts toward `max_attempts`, is paid for from the [`Budget`](crate::Budget), and is
/// sent only if the [`Gate`](crate::Gate) has room for it at once. It leaves half of the budget to
/// retries, and hedging stops while many calls are slow and hedges do not help them.
///
/// Only work that is safe to do twice at once is hedged: an HTTP method that is idempotent, and a
/// gRPC call that [`Overrides::idempotent`](crate::Overrides::idempotent) calls so. An async closure
/// or a generic tower request is hedged unless that says `false`.
///
/// ```
/// use std::time::Duration;
/// use stormbreak::{Hedge, Settings};
///
/// let policy = Settings::new().hedge(Hedge::after(Duration::from_millis(50))).build()?;
/// # Ok::<(), stormbreak::SettingsError>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(
        deny_unknown_fields,
        expecting = "a section such as {after: 50ms}, {after: p95} or {after: none}"
    )
)]
#[cfg_attr(
    feature = "unstable",
    derive(schemars::JsonSchema),
    schemars(description = "Sends another attempt beside one that is slow.")
)]
#[must_use]
pub struct Hedge {
    /// A duration, a percentile of the route's latency such as `p95`, or `none`.
    #[cfg_attr(feature = "unstable", schemars(with = "Option<String>"))]
    pub(crate) after: HedgeAfter,
}

impl Hedge {
    /// Never hedges.
    pub fn none() -> Self {
        let after = HedgeAfter::Never;
        Self { after }
    }

    /// Hedges an attempt that has had no answer for `delay`.
    pub fn after(delay: Duration) -> Self {
        let after = HedgeAfter::Delay(delay);
        Self { after }
    }

    /// Hedges an attempt that is slower than `percentile` in 100 of its route's recent ones, from
    /// 50 to 99.9. At 95 that adds about 5% of requests, and starts after 20 calls.
    pub fn at_percentile(percentile: f64) -> Self {
        let after = HedgeAfter::Percentile(percentile);
        Self { after }
    }
}

/// When a hedge is sent.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum HedgeAfter {
    /// It is not.
    Never,
    /// This long after the attempt before it.
    Delay(Duration),
    /// Once that attempt is slower than this many in 100.
    Percentile(f64),
}

impl HedgeAfter {
    pub(crate) fn check(self) -> Result<(), SettingsError> {
        let problem = match self {
            Self::Delay(Duration::ZERO) => "must be above 0s, or `none` for no hedging".to_owned(),
            Self::Percentile(rank) if !(50.0..=99.9).contains(&rank) => {
                format!("must be from p50 to p99.9, not p{rank}")
            }
            _ => return Ok(()),
        };
        Err(SettingsError::new("hedge.after", problem))
    }
}

#[cfg(feature = "serde")]
mod spelling {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use super::HedgeAfter;
    use crate::spelling::duration;
    use crate::spelling::scalar::Scalar;

    fn parse(text: &str) -> Result<HedgeAfter, String> {
        let text = text.trim();
        if text.eq_ignore_ascii_case("none") {
            return Ok(HedgeAfter::Never);
        }
        match text.strip_prefix(['p', 'P']).map(str::parse) {
            Some(Ok(rank)) => Ok(HedgeAfter::Percentile(rank)),
            _ => (duration::parse(text).map(HedgeAfter::Delay))
                .map_err(|problem| format!("{problem}; or give a percentile, such as p95")),
        }
    }

    impl<'de> Deserialize<'de> for HedgeAfter {
        fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
            input.deserialize_any(Scalar {
                expecting: "a duration such as 50ms, a percentile such as p95, or none",
                null: Some("none"),
                parse,
            })
        }
    }

    impl Serialize for HedgeAfter {
        fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
            match self {
                Self::Never => out.serialize_str("none"),
                Self::Delay(delay) => duration::serialize(delay, out),
                Self::Percentile(rank) => out.collect_str(&format_args!("p{rank}")),
            }
        }
    }
}
