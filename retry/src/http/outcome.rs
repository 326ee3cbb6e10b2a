//! What it took to get a response.

use http::Extensions;

use crate::driver::progress::Progress;
use crate::{Error, Policy, StopReason};

/// How many attempts a call made, and why it stopped.
///
/// ```
/// # let response = http::Response::new(());
/// let outcome = stormbreak::http::Outcome::of(response.extensions());
/// if let Some(reason) = outcome.stop_reason() {
///     eprintln!("{} after {} attempts: {reason}", response.status(), outcome.attempts());
/// }
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Outcome {
    pub(crate) attempts: u32,
    pub(crate) stop: Option<StopReason>,
}

/// Keeps the extension private, since it is left out where it would say nothing.
#[derive(Clone)]
struct Extension(Outcome);

impl Outcome {
    const AT_ONCE: Self = Self {
        attempts: 1,
        stop: None,
    };

    /// Reads it from the extensions of a response that came through one of the adapters.
    pub fn of(extensions: &Extensions) -> Self {
        extensions
            .get::<Extension>()
            .map_or(Self::AT_ONCE, |extension| extension.0)
    }

    /// How many attempts were sent.
    pub fn attempts(&self) -> u32 {
        self.attempts
    }

    /// Why the call failed, or `None` if it succeeded.
    pub fn stop_reason(&self) -> Option<StopReason> {
        self.stop
    }

    /// A success at the first attempt allocates nothing.
    #[inline]
    pub(crate) fn attach<E>(progress: &Progress<&Policy, E>, extensions: &mut Extensions) {
        let (attempts, stop) = (progress.call.attempts(), progress.stop);
        let outcome = Self { attempts, stop };
        if outcome != Self::AT_ONCE {
            extensions.insert(Extension(outcome));
        }
    }
}

impl<E> From<&Error<E>> for Outcome {
    fn from(error: &Error<E>) -> Self {
        Self {
            attempts: error.attempts,
            stop: Some(error.reason),
        }
    }
}
