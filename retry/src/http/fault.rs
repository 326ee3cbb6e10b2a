//! What a transport error says about the request that met it.

use std::error::Error;
use std::io::{self, ErrorKind};

use crate::error::chain;

/// Why an attempt got no answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fault {
    /// The last hop never took the request in.
    Unsent,
    /// The connection broke, perhaps after the server had acted.
    Broken,
    TimedOut,
    /// Trying again would fail the same way: a bad certificate, a bad URL, an unknown error.
    Permanent,
}

impl Fault {
    /// Takes the first link of the chain that says something definite.
    pub(crate) fn of(error: &(dyn Error + 'static)) -> Self {
        chain(error).find_map(of_link).unwrap_or(Self::Permanent)
    }
}

fn of_link(link: &(dyn Error + 'static)) -> Option<Fault> {
    if let Some(error) = link.downcast_ref() {
        of_io(error)
    } else if let Some(error) = link.downcast_ref() {
        of_hyper(error)
    } else if let Some(error) = link.downcast_ref() {
        of_h2(error)
    } else {
        link.is::<tokio::time::error::Elapsed>()
            .then_some(Fault::TimedOut)
    }
}

fn of_io(error: &io::Error) -> Option<Fault> {
    match error.kind() {
        // A wrapper: the cause is further down.
        ErrorKind::Other => None,
        ErrorKind::TimedOut => Some(Fault::TimedOut),
        ErrorKind::ConnectionRefused | ErrorKind::AddrNotAvailable => Some(Fault::Unsent),
        // TLS libraries report a bad certificate as invalid data.
        ErrorKind::InvalidData
        | ErrorKind::InvalidInput
        | ErrorKind::PermissionDenied
        | ErrorKind::Unsupported => Some(Fault::Permanent),
        // Includes failed name look-ups, whose kind has no name.
        _ => Some(Fault::Broken),
    }
}

fn of_hyper(error: &hyper::Error) -> Option<Fault> {
    if error.is_timeout() {
        Some(Fault::TimedOut)
    } else if error.is_incomplete_message() || error.is_canceled() || error.is_closed() {
        Some(Fault::Broken)
    } else if error.is_parse() || (error.is_user() && error.source().is_some()) {
        // A user error with a source is the request's own body failing.
        Some(Fault::Permanent)
    } else {
        None
    }
}

fn of_h2(error: &h2::Error) -> Option<Fault> {
    use h2::Reason;

    if let Some(error) = error.get_io() {
        return of_io(error).or(Some(Fault::Broken));
    }
    Some(match error.reason()? {
        // RFC 9113, section 8.7: both promise that the stream was not processed.
        Reason::REFUSED_STREAM if error.is_remote() => Fault::Unsent,
        Reason::NO_ERROR if error.is_remote() && error.is_go_away() => Fault::Unsent,
        Reason::NO_ERROR | Reason::INTERNAL_ERROR | Reason::CANCEL | Reason::ENHANCE_YOUR_CALM => {
            Fault::Broken
        }
        _ => Fault::Permanent,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn buried(kind: ErrorKind) -> io::Error {
        (0..10).fold(kind.into(), |inner, _| io::Error::other(inner))
    }

    #[test]
    fn the_cause_is_found_however_deep_it_is_wrapped() {
        for (kind, fault) in [
            (ErrorKind::ConnectionReset, Fault::Broken),
            (ErrorKind::ConnectionRefused, Fault::Unsent),
            (ErrorKind::TimedOut, Fault::TimedOut),
            (ErrorKind::InvalidData, Fault::Permanent),
        ] {
            assert_eq!(Fault::of(&buried(kind)), fault, "{kind:?}");
        }
    }

    #[test]
    fn an_unknown_error_is_not_retried() {
        assert_eq!(Fault::of(&std::fmt::Error), Fault::Permanent);
    }
}
