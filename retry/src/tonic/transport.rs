//! What a transport error means to a gRPC call.

use std::error::Error;

use h2::Reason;
use tonic::{Code, ConnectError, TimeoutExpired};

use crate::error::chain;
use crate::http::fault::Fault;

pub(super) fn fault(error: &(dyn Error + 'static)) -> Fault {
    let hyper = find::<hyper::Error>(error);
    match Fault::of(error) {
        _ if find::<TimeoutExpired>(error).is_some() => Fault::TimedOut,
        Fault::Permanent => Fault::Permanent,
        _ if find::<ConnectError>(error).is_some() => Fault::Unsent,
        Fault::Broken if was_dequeued(error) => Fault::Unsent,
        // An unanswered ping is the end of the connection, and not of the call's time.
        Fault::TimedOut if hyper.is_some_and(hyper::Error::is_timeout) => Fault::Broken,
        fault => fault,
    }
}

/// hyper cancels a request only before it begins on the body, which holds the messages.
pub(super) fn was_dequeued(error: &(dyn Error + 'static)) -> bool {
    find::<hyper::Error>(error).is_some_and(hyper::Error::is_canceled)
}

/// The status for a stream that was reset, from the table of errors in gRPC's `PROTOCOL-HTTP2.md`.
pub(super) fn code_of_reset(error: &(dyn Error + 'static)) -> Option<Code> {
    let reset = find::<h2::Error>(error).filter(|error| error.is_reset())?;
    Some(match reset.reason()? {
        Reason::REFUSED_STREAM => Code::Unavailable,
        Reason::CANCEL => Code::Cancelled,
        Reason::ENHANCE_YOUR_CALM => Code::ResourceExhausted,
        Reason::INADEQUATE_SECURITY => Code::PermissionDenied,
        _ => Code::Internal,
    })
}

fn find<'a, E: Error + 'static>(error: &'a (dyn Error + 'static)) -> Option<&'a E> {
    chain(error).find_map(|link| link.downcast_ref())
}
