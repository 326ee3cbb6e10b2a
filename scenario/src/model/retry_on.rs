//! Which failures a hop retries, where it stands for another system.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize};
use stormbreak::Verdict;

/// The failures that are retried. Such a hop takes no advice from a server on whether or when.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Vec<Failure>", into = "Vec<Failure>")]
pub struct RetryOn {
    /// A 503, from a fault, a full queue or a failed hop.
    pub error: bool,
    /// An attempt that timed out.
    pub timeout: bool,
    /// A 429.
    pub rate_limit: bool,
}

/// A way for an attempt to fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Failure {
    /// A 503, from a fault, a full queue or a failed hop.
    Error,
    /// No answer in time.
    Timeout,
    /// A 429.
    RateLimit,
}

impl RetryOn {
    /// Every failure.
    pub const ALL: Self = Self::every(true);
    /// No failure.
    pub const NONE: Self = Self::every(false);

    const fn every(retried: bool) -> Self {
        Self {
            error: retried,
            timeout: retried,
            rate_limit: retried,
        }
    }

    fn covers(self, failure: Failure) -> bool {
        match failure {
            Failure::Error => self.error,
            Failure::Timeout => self.timeout,
            Failure::RateLimit => self.rate_limit,
        }
    }

    /// What the library is told of `failure`. A breaker counts it even if it is not retried.
    pub fn verdict(self, failure: Failure) -> Verdict {
        let verdict = match failure {
            Failure::Timeout => Verdict::timed_out(),
            Failure::Error | Failure::RateLimit => Verdict::transient(),
        };
        if self.covers(failure) {
            verdict
        } else {
            verdict.not_repeatable()
        }
    }
}

impl From<Vec<Failure>> for RetryOn {
    fn from(listed: Vec<Failure>) -> Self {
        Self {
            error: listed.contains(&Failure::Error),
            timeout: listed.contains(&Failure::Timeout),
            rate_limit: listed.contains(&Failure::RateLimit),
        }
    }
}

impl From<RetryOn> for Vec<Failure> {
    fn from(retry_on: RetryOn) -> Self {
        let all = [Failure::Error, Failure::Timeout, Failure::RateLimit].into_iter();
        all.filter(|&it| retry_on.covers(it)).collect()
    }
}

impl JsonSchema for RetryOn {
    fn schema_name() -> Cow<'static, str> {
        "RetryOn".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        generator.subschema_for::<Vec<Failure>>()
    }
}
