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
    /// Takes the first link of the chain that says something definite, and then asks how far the
    /// exchange had come.
    pub(crate) fn of(error: &(dyn Error + 'static)) -> Self {
        let says = |texts| chain(error).any(|link| is_among(texts, link));
        match chain(error).find_map(of_link).unwrap_or(Self::Permanent) {
            Self::Unsent | Self::Broken if says(&[AFTER_THE_HEAD]) => Self::Broken,
            Self::Broken if says(BEFORE_SENDING) => Self::Unsent,
            fault => fault,
        }
    }
}

// hyper and hyper-util tell these errors apart only by their text. The tests provoke the real ones,
// and one that is reworded is only retried less.

/// A connection could not be made, or closed while the request was still in its queue.
const BEFORE_SENDING: &[&str] = &["client error (Connect)", "client error (Canceled)"];

const AFTER_THE_HEAD: &str = "error reading a body from connection";

/// A proxy could not open a tunnel, for a reason that may pass. The status with which it answered
/// `CONNECT` is lost, unless that was 407.
const NO_TUNNEL: &[&str] = &[
    "tunnel error: unsuccessful",
    "tunnel error: unexpected end of file",
    "SOCKS error: failed to create underlying connection",
    "SOCKS error: io error during SOCKS handshake",
    "SOCKS error: could not resolve to acceptable address type",
    "SOCKS error: server failed to execute command",
    "SOCKS error: general server failure",
    "SOCKS error: network unreachable",
    "SOCKS error: host unreachable",
    "SOCKS error: connection refused",
    "SOCKS error: ttl expired",
];

fn is_among(texts: &[&str], link: &dyn Error) -> bool {
    texts.contains(&link.to_string().as_str())
}

fn of_link(link: &(dyn Error + 'static)) -> Option<Fault> {
    if let Some(error) = link.downcast_ref() {
        of_io(error)
    } else if let Some(error) = link.downcast_ref() {
        of_hyper(error)
    } else if let Some(error) = link.downcast_ref() {
        of_h2(error)
    } else if link.is::<tokio::time::error::Elapsed>() {
        Some(Fault::TimedOut)
    } else {
        is_among(NO_TUNNEL, link).then_some(Fault::Unsent)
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
        error.source()?.downcast_ref().map(of_open_connection)
    }
}

/// Past the handshake, invalid data is a corrupt record and not a bad certificate.
fn of_open_connection(error: &io::Error) -> Fault {
    match chain(error).find_map(|link| of_io(link.downcast_ref()?)) {
        Some(Fault::TimedOut) => Fault::TimedOut,
        _ if is_tls_rejection(error) => Fault::Permanent,
        _ => Fault::Broken,
    }
}

/// In TLS 1.3, a server rejects a client's certificate after the client has finished its handshake.
/// Of that alert only the text survives HTTP/2, in rustls's spelling or OpenSSL's.
fn is_tls_rejection(error: &io::Error) -> bool {
    let text = error.to_string().to_lowercase().replace(' ', "");
    text.split_once("alert").is_some_and(|(_, alert)| {
        [
            "certificate",
            "unknownca",
            "accessdenied",
            "handshakefailure",
            "decrypterror",
        ]
        .iter()
        .any(|name| alert.contains(name))
    })
}

fn of_h2(error: &h2::Error) -> Option<Fault> {
    use h2::Reason;

    if let Some(error) = error.get_io() {
        return Some(of_open_connection(error));
    }
    Some(match error.reason()? {
        // A new connection would be set up in the same way.
        Reason::INADEQUATE_SECURITY | Reason::HTTP_1_1_REQUIRED => Fault::Permanent,
        // RFC 9113, section 8.7: both promise that the stream was not processed. h2 gives a peer's
        // GOAWAY, whatever its code, only to the streams above the last one that it names.
        Reason::REFUSED_STREAM if error.is_remote() => Fault::Unsent,
        _ if error.is_remote() && error.is_go_away() => Fault::Unsent,
        // The response itself is malformed, like one that HTTP/1 cannot parse.
        Reason::PROTOCOL_ERROR if error.is_library() && error.is_reset() => Fault::Permanent,
        _ => Fault::Broken,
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
