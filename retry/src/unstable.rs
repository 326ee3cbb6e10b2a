//! The core, for Stormbreak's own tools. Nothing here is covered by the stability promise.

pub use crate::attempt::Attempt;
pub use crate::budget::BudgetRule;
use crate::budget::{Payment, Permit, Purchase};
pub use crate::call::{Call, CallOptions, Next, Step};
pub use crate::gate::GateRule;
pub use crate::guard::{Advice, Entry, Guard, Incoming, Priority, ShieldSnapshot, Visit};
pub use crate::hedge::HedgeAfter;
pub use crate::serving::Serving;
pub use crate::settings::resolved::Resolved;
pub use crate::spelling::{duration, foreign, share};
pub use crate::time::Time;
use crate::{Policy, Settings, SettingsError};

/// Checks `settings` and fills in every key.
pub fn resolve(settings: &Settings) -> Result<Resolved, SettingsError> {
    Resolved::new(settings)
}

/// Whether `settings` say which mode they start from.
pub fn names_a_mode(settings: &Settings) -> bool {
    settings.mode.is_some()
}

/// The settings that `policy` runs on now.
pub fn resolved(policy: &Policy) -> Resolved {
    policy.resolved()
}

/// The budget and gate that the HTTP adapters keep in `policy` for `host`.
pub fn destination(policy: &Policy, host: &str) -> Policy {
    policy.for_destination(host).into_owned()
}

/// The endpoint that the HTTP adapters take a request to be for.
pub fn endpoint(method: &str, path: &str) -> u64 {
    crate::endpoint::key(method, path)
}

/// Whether the HTTP adapters take `status` by itself for a failure that no other attempt can mend.
#[cfg(feature = "__http")]
pub fn is_permanent(status: http::StatusCode) -> bool {
    crate::http::classify::of_status(status).outcome == crate::verdict::Outcome::Permanent
}

/// Overrides that give a call through an adapter exactly these options.
pub fn overrides(options: CallOptions) -> crate::Overrides {
    crate::Overrides {
        options,
        ..crate::Overrides::new()
    }
}

/// One call's earning and one request for a retry, on the budget alone, for the benchmark.
pub fn deposit_and_withdraw(policy: Policy) -> impl Fn() -> bool {
    let rule = policy.resolved().budget;
    move || {
        let mut now = || crate::driver::clock::time_of(std::time::Instant::now());
        let (budget, mut permit) = (&policy.shared.budget, Permit::default());
        budget.attempt_started(&mut permit, true, &mut now);
        budget.succeeded(Payment::Nothing);
        let retry = Purchase::Retry(crate::verdict::Outcome::Transient);
        let granted = budget.buy(&rule, retry, &mut permit, now).is_some();
        budget.release(&mut permit);
        granted
    }
}
