//! `describe` says what failed, and nothing that is secret.

use std::error::Error;

use stormbreak::Overrides;
use stormbreak::reqwest::{Client, client_from, describe};

use super::retry;
use crate::http::client::builder;
use crate::http::server::{ClosedPort, Reply, Server, status};
use crate::ms;

fn client() -> Client {
    client_from(builder(), retry()).unwrap()
}

fn with_secrets(url: &str) -> String {
    url.replace("//", "//secret:secret@") + "hooks/secret?key=secret#secret"
}

#[track_caller]
fn assert_says(error: &(dyn Error + 'static), facts: &[&str]) {
    let sentence = describe(error);
    for fact in facts {
        assert_eq!(
            sentence.matches(fact).count(),
            1,
            "{fact:?} in {sentence:?}"
        );
    }
    for wrong in ["secret", "body error", "decoding"] {
        assert!(!sentence.contains(wrong), "{sentence}");
    }
}

#[tokio::test]
async fn a_refused_connection_names_its_host_and_cause() {
    let port = ClosedPort::new();
    let url = port.url();
    let error = client().get(with_secrets(&url)).send().await.unwrap_err();
    assert_says(
        &error,
        &["3 attempts", url.trim_end_matches('/'), "refused"],
    );
}

#[tokio::test]
async fn a_timeout_is_called_one_whoever_set_it() {
    let server = Server::start([Reply::Silence]);
    let get = || client().get(with_secrets(&server.url()));
    let ours = get().with_extension(Overrides::new().attempt_timeout(ms(20)));
    for request in [ours, get().timeout(ms(20))] {
        let error = request.send().await.unwrap_err();
        assert_says(&error, &["timed out after 3 attempts"]);
    }
}

#[tokio::test]
async fn a_body_that_breaks_off_is_not_called_undecodable() {
    let server = Server::start([Reply::HalfBody]);
    let response = client().get(with_secrets(&server.url())).send().await;
    let error = response.unwrap().text().await.unwrap_err();
    assert_says(&error, &["the body was cut short"]);
}

#[tokio::test]
async fn a_body_that_is_not_json_is_called_undecodable() {
    let server = Server::start([status(200).body("prose")]);
    let response = client().get(server.url()).send().await.unwrap();
    let sentence = describe(&response.json::<u32>().await.unwrap_err());
    assert!(
        sentence.contains("decoding") && sentence.contains("line 1"),
        "{sentence}"
    );
}

#[tokio::test]
async fn errors_that_no_retry_touched_lose_their_secrets_too() {
    let server = Server::start([status(404)]);
    let response = client().get(with_secrets(&server.url())).send().await;
    let error = response.unwrap().error_for_status().unwrap_err();
    assert_says(&error, &["404"]);
    assert_says(&std::io::Error::other(error), &["404"]);

    let error = client()
        .get("secret:secret@host/")
        .send()
        .await
        .unwrap_err();
    assert_says(&error, &["scheme"]);
}
