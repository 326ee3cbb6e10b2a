use http::{Extensions, Method};
use stormbreak::Overrides;
use stormbreak::StopReason::{AttemptsExhausted, Deadline};

use super::client::Via;
use super::server::{Reply, Server, status};
use crate::{PATIENCE, ms, quick};

#[tokio::test]
async fn overrides_that_are_added_keep_those_of_earlier_middleware() {
    let mut extensions = Extensions::new();
    extensions.insert(Overrides::new().idempotent(true).max_attempts(9));
    Overrides::new().max_attempts(4).add_to(&mut extensions);
    Overrides::new().within(PATIENCE).add_to(&mut extensions);
    for via in [Via::Reqwest, Via::Tower] {
        let server = Server::start([status(503)]);
        let post = via.client(quick(2)).request(Method::POST, &server.url());
        let answer = post.with(extensions.get().cloned().unwrap()).send().await;
        assert_eq!(answer.summary(), (Some(503), 4, Some(AttemptsExhausted)));
    }
}

#[tokio::test]
async fn the_shorter_of_the_deadline_and_within_ends_a_request() {
    for via in [Via::Reqwest, Via::Tower] {
        for (deadline, within) in [(ms(30), 2 * PATIENCE), (2 * PATIENCE, ms(30))] {
            let server = Server::start([Reply::Silence]);
            let get = via
                .client(quick(2).deadline(deadline))
                .request(Method::GET, &server.url());
            let answer =
                tokio::time::timeout(PATIENCE, get.with(Overrides::new().within(within)).send());
            assert_eq!(answer.await.unwrap().summary().2, Some(Deadline));
        }
    }
}
