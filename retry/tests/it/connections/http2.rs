//! Streams that are reset and connections that go away.

use h2::Reason;
use http::Method;

use super::frames::{Act, Server};
use super::{ADAPTERS, HOPELESS, RETRIED, Summary, UNSAFE_TO_REPEAT, retry};

/// What a GET and a POST come to, if the server acts so once and then answers.
async fn check(act: Act, expected: [Summary; 2]) {
    for via in ADAPTERS {
        for (method, expected) in [Method::GET, Method::POST].into_iter().zip(expected) {
            let server = Server::start([act, Act::Answer]);
            let client = via.stacked(retry().buffer_responses(64), None, true);
            let answer = client.request(method.clone(), &server.url).send().await;
            assert_eq!(answer.summary(), expected, "{via:?} {method} {act:?}");
            assert_eq!(server.connections().len(), expected.1 as usize);
        }
    }
}

const CODES: [Reason; 6] = [
    Reason::NO_ERROR,
    Reason::PROTOCOL_ERROR,
    Reason::INTERNAL_ERROR,
    Reason::FLOW_CONTROL_ERROR,
    Reason::COMPRESSION_ERROR,
    Reason::ENHANCE_YOUR_CALM,
];

#[tokio::test]
async fn a_stream_above_a_goaways_last_is_retried_whatever_the_code() {
    for code in CODES {
        check(Act::Disown(code), [RETRIED, RETRIED]).await;
    }
}

#[tokio::test]
async fn a_stream_that_a_goaway_covers_may_have_run() {
    for code in CODES {
        check(Act::Abandon(code), [RETRIED, UNSAFE_TO_REPEAT]).await;
    }
}

#[tokio::test]
async fn a_reset_stream_may_have_run() {
    for code in CODES.into_iter().chain([Reason::CANCEL, 0xff.into()]) {
        check(Act::Reset(code), [RETRIED, UNSAFE_TO_REPEAT]).await;
    }
}

#[tokio::test]
async fn a_refusal_after_the_head_is_not_believed() {
    let late = Act::ResetLate(Reason::REFUSED_STREAM);
    check(late, [RETRIED, UNSAFE_TO_REPEAT]).await;
}

#[tokio::test]
async fn a_corrupt_frame_is_a_broken_connection() {
    check(Act::Garble, [RETRIED, UNSAFE_TO_REPEAT]).await;
}

#[tokio::test]
async fn a_demand_for_another_kind_of_connection_gets_one_attempt() {
    for code in [Reason::HTTP_1_1_REQUIRED, Reason::INADEQUATE_SECURITY] {
        check(Act::Reset(code), [HOPELESS; 2]).await;
        check(Act::Disown(code), [HOPELESS; 2]).await;
    }
}
