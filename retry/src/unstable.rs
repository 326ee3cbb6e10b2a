//! The core, for Stormbreak's own tools. Nothing here is covered by the stability promise.

pub use crate::budget::BudgetRule;
pub use crate::call::{Call, CallOptions, Next, Step};
pub use crate::gate::GateRule;
pub use crate::settings::{Resolved, duration};
pub use crate::share::text as share;
pub use crate::time::Time;
use crate::{Policy, Settings, SettingsError};

/// Checks `settings` and fills in every key.
pub fn resolve(settings: &Settings) -> Result<Resolved, SettingsError> {
    Resolved::new(settings)
}

/// The settings that `policy` runs on now.
pub fn resolved(policy: &Policy) -> Resolved {
    policy.resolved()
}
