//! What a user may set in the two-queue model.

use serde::{Deserialize, Serialize};

/// Bounds on every parameter, inside which no step overflows or drowns in rounding.
pub(super) const LARGEST: f64 = 1e6;
const SMALLEST: f64 = 1e-3;

/// The model's parameters. Time is in rounds and work in requests.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, clap::Args)]
pub struct Parameters {
    /// Requests served a round
    #[arg(long, value_name = "S", default_value_t = Parameters::default().capacity)]
    pub capacity: f64,
    /// Fresh requests that arrive a round
    #[arg(long, value_name = "A", default_value_t = Parameters::default().arrivals)]
    pub arrivals: f64,
    /// Rounds that a request waits before it is sent again
    #[arg(long, value_name = "T", default_value_t = Parameters::default().timeout)]
    pub timeout: f64,
    /// Send at most this many retries a round
    #[arg(long, value_name = "B")]
    pub retry_budget: Option<f64>,
    /// Serve fresh requests before duplicates
    #[arg(long)]
    pub fresh_first: bool,
    /// Hold at most this many requests in each queue
    #[arg(long, value_name = "M")]
    pub queue_cap: Option<f64>,
}

impl Default for Parameters {
    fn default() -> Self {
        Self {
            capacity: 3.0,
            arrivals: 2.0,
            timeout: 2.0,
            retry_budget: None,
            fresh_first: false,
            queue_cap: None,
        }
    }
}

/// A parameter outside its range.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("--{flag} is {value}, but it takes {zero}a number from {SMALLEST} to {LARGEST}")]
pub struct ParameterError {
    flag: &'static str,
    value: f64,
    zero: &'static str,
}

impl Parameters {
    pub(super) fn check(&self) -> Result<(), ParameterError> {
        let given = [
            ("capacity", Some(self.capacity), false),
            ("arrivals", Some(self.arrivals), true),
            ("timeout", Some(self.timeout), false),
            ("retry-budget", self.retry_budget, true),
            ("queue-cap", self.queue_cap, false),
        ];
        for (flag, value, takes_zero) in given {
            let Some(value) = value else { continue };
            if !((SMALLEST..=LARGEST).contains(&value) || takes_zero && value == 0.0) {
                let zero = if takes_zero { "0 or " } else { "" };
                return Err(ParameterError { flag, value, zero });
            }
        }
        Ok(())
    }

    /// Service a round that fresh requests leave over. Negative in overload.
    pub(super) fn headroom(&self) -> f64 {
        self.capacity - self.arrivals
    }

    /// The fresh requests that the server gets through in one timeout. Only those beyond are retried.
    pub(super) fn served_in_time(&self) -> f64 {
        self.capacity * self.timeout
    }

    /// The most retries a round.
    pub(super) fn budget(&self) -> f64 {
        self.retry_budget.unwrap_or(f64::INFINITY)
    }

    /// The same load with no remedy applied.
    pub(super) fn without_remedies(self) -> Self {
        Self {
            retry_budget: None,
            fresh_first: false,
            queue_cap: None,
            ..self
        }
    }
}
