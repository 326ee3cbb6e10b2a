//! How a failed call is reported.

use std::error::Error as StdError;
use std::ops::Deref;
use std::{fmt, io, iter};

use crate::StopReason;

pub(crate) type BoxError = Box<dyn StdError + Send + Sync>;

/// A call that failed: why retrying stopped, and the last error that the operation returned.
///
/// Closures keep their own error type as `E`. The adapters box theirs, and return plain `Error`.
/// Either way the last error is the [`source`](StdError::source).
///
/// ```
/// use stormbreak::{Policy, StopReason};
///
/// let policy = Policy::default();
/// let call = policy.retry_blocking(|| "eighty".parse::<u16>()).when(|_| false);
/// let error = call.call().unwrap_err();
/// assert_eq!(error.reason(), StopReason::NotRetryable);
/// assert_eq!(error.attempts(), 1);
/// assert!(error.last_error().is_some());
/// ```
#[derive(Clone, Debug)]
pub struct Error<E = Cause> {
    pub(crate) reason: StopReason,
    pub(crate) attempts: u32,
    pub(crate) timed_out: bool,
    /// Made by a layer that left the retrying to one above it.
    pub(crate) delegated: bool,
    pub(crate) last: Option<E>,
    /// What the deepest transport error in `last` says. Only a boxed error can be asked.
    pub(crate) what_failed: Option<Box<str>>,
}

impl<E> Error<E> {
    /// Why no more attempts were sent.
    pub fn reason(&self) -> StopReason {
        self.reason
    }

    /// How many attempts were sent. It is 0 if the gate turned the call away.
    pub fn attempts(&self) -> u32 {
        self.attempts
    }

    /// Whether the last attempt timed out.
    pub fn is_timeout(&self) -> bool {
        self.timed_out
    }

    /// The most recent error. There may be none, if attempts were cut off or none was sent.
    pub fn last_error(&self) -> Option<&E> {
        self.last.as_ref()
    }

    /// Like [`last_error`](Self::last_error), by value.
    pub fn into_last_error(self) -> Option<E> {
        self.last
    }

    /// Your own error, for `?`. If there is none, because every attempt was cut off or none was
    /// sent, one is made from an [`io::Error`] that says so.
    ///
    /// It suits `anyhow::Error`, `Box<dyn Error>` and any other type that `io::Error` converts to.
    /// For the rest there is [`into_last_error`](Self::into_last_error).
    ///
    /// ```
    /// use std::io;
    ///
    /// fn motd(policy: &stormbreak::Policy) -> io::Result<String> {
    ///     let read = policy.retry_blocking(|| std::fs::read_to_string("motd.txt"));
    ///     read.call().map_err(stormbreak::Error::into_inner)
    /// }
    /// ```
    pub fn into_inner(mut self) -> E
    where
        E: From<io::Error>,
    {
        self.last.take().unwrap_or_else(|| {
            let kind = match self.timed_out || self.reason == StopReason::Deadline {
                true => io::ErrorKind::TimedOut,
                false => io::ErrorKind::Other,
            };
            io::Error::new(kind, self.with_last(None::<Cause>)).into()
        })
    }

    /// Boxes the last error, after which this one also names any I/O error behind it.
    ///
    /// `anyhow::Error` and `Box<dyn Error>` do not implement [`std::error::Error`], so neither
    /// does an `Error` that holds one. The boxed form does, which lets `?` take it.
    ///
    /// ```
    /// type BoxError = Box<dyn std::error::Error + Send + Sync>;
    ///
    /// let policy = stormbreak::Policy::default();
    /// let call = policy.retry_blocking(|| Ok::<_, BoxError>(7));
    /// let seven = call.call().map_err(stormbreak::Error::boxed)?;
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn boxed(self) -> Error
    where
        E: Into<Box<dyn StdError + Send + Sync>>,
    {
        let mut boxed = self.map(|error| Cause(error.into()));
        let links = boxed.last.iter().flat_map(|cause| chain(&*cause.0));
        let deepest = links.filter(|link| is_of_transport(*link)).last();
        boxed.what_failed = deepest.map(|link| link.to_string().into());
        boxed
    }

    pub(crate) fn map<F>(mut self, change: impl FnOnce(E) -> F) -> Error<F> {
        let last = self.last.take().map(change);
        self.with_last(last)
    }

    fn with_last<F>(self, last: Option<F>) -> Error<F> {
        Error {
            reason: self.reason,
            attempts: self.attempts,
            timed_out: self.timed_out,
            delegated: self.delegated,
            last,
            what_failed: None,
        }
    }
}

impl Error {
    /// Finds an adapter's error among the sources of `error`, or in `error` itself.
    ///
    /// Use it on a `reqwest_middleware::Error`, a `tonic::Status` or a boxed error.
    pub fn find<'a>(error: &'a (dyn StdError + 'static)) -> Option<&'a Self> {
        chain(error).find_map(|link| link.downcast_ref::<Self>().filter(|ours| !ours.delegated))
    }

    /// The service below failed in `poll_ready`, before any call began.
    #[cfg(feature = "tower-05")]
    pub(crate) fn unready(error: impl Into<BoxError>) -> Self {
        Self {
            attempts: 0,
            delegated: false,
            ..Self::delegated(error)
        }
    }

    #[cfg(feature = "tower-05")]
    pub(crate) fn delegated(error: impl Into<BoxError>) -> Self {
        Self {
            reason: StopReason::NotRetryable,
            attempts: 1,
            timed_out: false,
            delegated: true,
            last: Some(Cause(error.into())),
            what_failed: None,
        }
    }
}

impl<E> fmt::Display for Error<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.delegated {
            return f.write_str("the attempt failed");
        }
        let plural = if self.attempts == 1 { "" } else { "s" };
        let ended = if self.timed_out {
            "timed out"
        } else {
            "gave up"
        };
        let Self {
            attempts, reason, ..
        } = self;
        write!(f, "{ended} after {attempts} attempt{plural}: {reason}")?;
        (self.what_failed.iter()).try_for_each(|what| write!(f, "; last failure: {what}"))
    }
}

impl<E: StdError + 'static> StdError for Error<E> {
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        self.last.as_ref().map(|error| error as _)
    }
}

impl StdError for Error {
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        self.last.as_ref().map(|cause| &*cause.0 as _)
    }
}

/// A boxed error inside an [`Error`]. It dereferences to the original, so `downcast_ref` works.
pub struct Cause(BoxError);

impl Deref for Cause {
    type Target = dyn StdError + Send + Sync;

    fn deref(&self) -> &Self::Target {
        &*self.0
    }
}

impl From<Cause> for Box<dyn StdError + Send + Sync> {
    fn from(cause: Cause) -> Self {
        cause.0
    }
}

impl fmt::Debug for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.0, f)
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.0, f)
    }
}

/// `error` and its sources, including the links that a wrapper's own `source` skips.
pub(crate) fn chain<'a>(
    error: &'a (dyn StdError + 'static),
) -> impl Iterator<Item = &'a (dyn StdError + 'static)> {
    // Only a chain that loops is longer.
    const LONGEST: usize = 256;
    iter::successors(Some(error), |&link| wrapped(link).or_else(|| link.source())).take(LONGEST)
}

/// Any other error may print a URL or a query, which is not ours to put into a message.
fn is_of_transport(link: &(dyn StdError + 'static)) -> bool {
    #[cfg(feature = "__http")]
    if link.is::<hyper::Error>() || link.is::<h2::Error>() {
        return true;
    }
    link.is::<io::Error>()
}

fn wrapped<'a>(link: &'a (dyn StdError + 'static)) -> Option<&'a (dyn StdError + 'static)> {
    #[cfg(feature = "reqwest-middleware-05")]
    match link.downcast_ref() {
        Some(reqwest_middleware::Error::Middleware(inner)) => return Some(&**inner),
        Some(reqwest_middleware::Error::Reqwest(inner)) => return Some(inner),
        None => {}
    }
    Some(link.downcast_ref::<io::Error>()?.get_ref()?)
}
