//! Choosing a gate in code.

use std::time::Duration;

use super::rule::{AdaptiveRule, BreakerRule, Forced, GateRule, LimitRule};
use crate::Share;

/// Holds calls back from a destination that is in trouble, first attempts included.
///
/// | Gate | When | What becomes of a call |
/// | --- | --- | --- |
/// | [`adaptive`](Self::adaptive) | its route is down or congested | it waits, within its deadline |
/// | [`limit`](Self::limit) | a fixed number of attempts are in flight | it waits, within its deadline |
/// | [`breaker`](Self::breaker) | too many recent attempts failed | it fails at once |
///
/// A method that sets a key of another kind of gate does nothing.
///
/// ```
/// use stormbreak::{Gate, Settings};
///
/// // Count what the gate would do, and change nothing yet.
/// let policy = Settings::new().gate(Gate::adaptive().enforce(false)).build()?;
/// assert_eq!(policy.snapshot().gate.held, 0);
/// # Ok::<(), stormbreak::SettingsError>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(transparent)
)]
#[cfg_attr(feature = "unstable", derive(schemars::JsonSchema))]
#[must_use]
pub struct Gate {
    pub(crate) rule: GateRule,
}

impl Gate {
    /// Holds nothing.
    pub fn none() -> Self {
        Self {
            rule: GateRule::None {},
        }
    }

    /// A gate that learns from its calls' results and latencies, and needs no tuning.
    ///
    /// Besides any [`Budget`](crate::Budget), it bounds retries with a token bucket of its own.
    pub fn adaptive() -> Self {
        Self {
            rule: GateRule::Adaptive(AdaptiveRule::default()),
        }
    }

    /// A bulkhead: a fixed limit on the attempts in flight to a destination.
    ///
    /// A call made from inside one of those attempts goes through on its slot.
    pub fn limit(max_in_flight: u32) -> Self {
        let rule = GateRule::Limit(LimitRule {
            max_in_flight,
            ..LimitRule::default()
        });
        Self { rule }
    }

    /// A circuit breaker.
    ///
    /// It opens when half of the last 100 attempts have failed or timed out, once there are 20.
    /// Calls then fail at once for 5 s, after which 10 trial calls decide whether it closes.
    ///
    /// ```
    /// use std::time::Duration;
    /// use stormbreak::{Gate, GateState, Settings};
    ///
    /// let breaker = Gate::breaker().open_for(Duration::from_secs(30));
    /// let policy = Settings::new().gate(breaker.clone()).build()?;
    ///
    /// policy.update(&policy.settings().gate(breaker.force_open()))?;
    /// assert_eq!(policy.snapshot().gate.state, GateState::Refusing);
    /// # Ok::<(), stormbreak::SettingsError>(())
    /// ```
    pub fn breaker() -> Self {
        let rule = GateRule::Breaker(BreakerRule::default());
        Self { rule }
    }

    /// With `false`, the gate counts the calls that it would have held, or refused for a full line
    /// or an open circuit, and lets everything through.
    pub fn enforce(mut self, enforce: bool) -> Self {
        match &mut self.rule {
            GateRule::None {} => {}
            GateRule::Adaptive(rule) => rule.enforce = enforce,
            GateRule::Limit(rule) => rule.enforce = enforce,
            GateRule::Breaker(rule) => rule.enforce = enforce,
        }
        self
    }

    /// The most calls that may wait at once, 10,000 unless set.
    pub fn max_waiting(self, calls: u32) -> Self {
        self.with_line(|max_waiting, _| *max_waiting = calls)
    }

    /// How long in all a call with no deadline may be held, 10 s unless set.
    pub fn max_wait(self, wait: Duration) -> Self {
        self.with_line(|_, max_wait| *max_wait = wait)
    }

    /// The share of failed attempts at which a breaker opens.
    pub fn failure_rate(self, share: Share) -> Self {
        self.with_breaker(|rule| rule.failure_rate = share.as_percent() / 100.0)
    }

    /// How many of the last attempts a breaker judges by.
    pub fn window(self, attempts: u32) -> Self {
        self.with_breaker(|rule| rule.window = attempts)
    }

    /// How many attempts a breaker must have seen before it can open, or its window if that is less.
    pub fn min_calls(self, attempts: u32) -> Self {
        self.with_breaker(|rule| rule.min_calls = attempts)
    }

    /// How long a breaker stays open. It also waits this long for trial calls that may have hung.
    pub fn open_for(self, wait: Duration) -> Self {
        self.with_breaker(|rule| rule.open_for = wait)
    }

    /// How many attempts a half-open breaker lets through.
    pub fn trial_calls(self, attempts: u32) -> Self {
        self.with_breaker(|rule| rule.trial_calls = attempts)
    }

    /// Keeps a breaker open, so that every call fails at once.
    pub fn force_open(self) -> Self {
        self.with_breaker(|rule| rule.force = Some(Forced::Open))
    }

    /// Keeps a breaker closed, so that every call goes through.
    pub fn force_closed(self) -> Self {
        self.with_breaker(|rule| rule.force = Some(Forced::Closed))
    }

    fn with_line(mut self, change: impl FnOnce(&mut u32, &mut Duration)) -> Self {
        match &mut self.rule {
            GateRule::Adaptive(rule) => change(&mut rule.max_waiting, &mut rule.max_wait),
            GateRule::Limit(rule) => change(&mut rule.max_waiting, &mut rule.max_wait),
            GateRule::None {} | GateRule::Breaker(_) => {}
        }
        self
    }

    fn with_breaker(mut self, change: impl FnOnce(&mut BreakerRule)) -> Self {
        if let GateRule::Breaker(rule) = &mut self.rule {
            change(rule);
        }
        self
    }
}
