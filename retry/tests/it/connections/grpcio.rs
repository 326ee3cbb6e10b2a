//! The client's side of `.ci/checks/grpcio`, which starts the server and then runs these.

use bytes::Bytes;
use futures_util::future::try_join_all;
use stormbreak::StopReason::NotRepeatable;
use stormbreak::tonic::{GrpcLayer, GrpcService};
use stormbreak::{Overrides, Policy};
use tonic::transport::Channel;
use tonic::{Code, Request, Status};
use tower::Layer;

use crate::grpc::{channel, say, summary};
use crate::{Journal, ms, quick};

fn client(policy: Policy) -> GrpcService<Channel> {
    GrpcLayer::new(policy).layer(channel(&std::env::var("GRPCIO_URL").unwrap()))
}

/// The server answers every message with a number.
async fn ask(client: &GrpcService<Channel>, message: &str, with: Overrides) -> Result<u32, Status> {
    let mut request = Request::new(Bytes::from(message.to_owned()));
    request.extensions_mut().insert(with);
    let answer = say(client.clone(), request).await?.into_inner();
    Ok(str::from_utf8(&answer).unwrap().parse().unwrap())
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the server that .ci/checks/grpcio starts"]
async fn no_call_fails_or_runs_twice_while_connections_are_retired() {
    let policy = Policy::default();
    let journal = Journal::of(&policy);
    let client = client(policy);
    let unsafe_call = || Overrides::new().idempotent(false);
    let callers = (0..8).map(|caller| {
        let client = client.clone();
        tokio::spawn(async move {
            for call in 0..500 {
                let runs = ask(&client, &format!("call {caller} {call}"), unsafe_call()).await;
                assert_eq!(runs.unwrap(), 1);
            }
        })
    });
    try_join_all(callers).await.unwrap();

    assert_eq!(ask(&client, "calls", unsafe_call()).await.unwrap(), 4000);
    let connections = ask(&client, "connections", unsafe_call()).await.unwrap();
    let retries = journal.waits().len();
    println!("4000 calls ran once each, with {retries} retries on {connections} connections");
    assert!(connections > 1, "no connection was retired");
}

#[tokio::test]
#[ignore = "needs the server that .ci/checks/grpcio starts"]
async fn unavailable_is_retried() {
    let client = client(quick(9).build().unwrap());
    let runs = ask(&client, "unavailable 2", Overrides::new()).await;
    assert_eq!(runs.unwrap(), 3);

    let endless = ask(
        &client,
        "unavailable 99",
        Overrides::new().idempotent(false),
    )
    .await;
    let (code, _, reason) = summary(&endless.unwrap_err());
    assert_eq!((code, reason), (Code::Unavailable, NotRepeatable));
}

#[tokio::test]
#[ignore = "needs the server that .ci/checks/grpcio starts"]
async fn pushback_is_a_least_wait_or_a_ban() {
    let policy = quick(6).build().unwrap();
    let journal = Journal::of(&policy);
    let client = client(policy);
    let runs = ask(&client, "pushback 250", Overrides::new()).await;
    assert_eq!(runs.unwrap(), 2);
    assert!(journal.waits().iter().any(|&wait| wait >= ms(250)));

    let banned = ask(&client, "pushback -1", Overrides::new()).await;
    let (code, _, reason) = summary(&banned.unwrap_err());
    assert_eq!((code, reason), (Code::ResourceExhausted, NotRepeatable));
}
