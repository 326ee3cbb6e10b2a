//! The ready client's pings. The client itself needs TLS for HTTP/2, so these borrow its set-up.

#[path = "../../../src/reqwest/pings.rs"]
mod pings;

use stormbreak::StopReason::NotRepeatable;
use stormbreak::reqwest::{client_from, outcome};

use super::frames::{Act, Server};
use crate::http::client::builder;
use crate::{ms, quick};

#[tokio::test]
async fn retries_leave_a_connection_that_has_gone_silent() {
    let server = Server::start([Act::GoSilent, Act::Answer]);
    let builder = pings::enable(builder().http2_prior_knowledge(), Some(ms(500)));
    let policy = quick(9).attempt_timeout(ms(500)).build().unwrap();
    let client = client_from(builder, policy).unwrap();
    let response = client.get(&server.url).send().await;
    assert_eq!(response.unwrap().status(), 200);
    let connections = server.connections();
    assert_ne!(connections[0], connections[1]);
}

#[tokio::test]
async fn a_post_on_a_silent_connection_may_have_run() {
    let server = Server::start([Act::GoSilent, Act::Answer]);
    let builder = pings::enable(builder().http2_prior_knowledge(), Some(ms(1)));
    let client = client_from(builder, super::retry()).unwrap();
    let result = client.post(&server.url).send().await;
    assert_eq!(outcome(&result).stop_reason(), Some(NotRepeatable));
}
