//! The gRPC layer between a real tonic client and a real tonic server.

use std::convert::Infallible;
use std::sync::{Arc, Mutex};

use bytes::{Buf, BufMut, Bytes};
use futures_util::{StreamExt, stream};
use http::uri::PathAndQuery;
use stormbreak::StopReason::{
    AttemptsExhausted, BudgetExhausted, NotRepeatable, NotRetryable, RetryAfterTooLong,
};
use stormbreak::http::{Outcome, Retry};
use stormbreak::tonic::{GrpcLayer, GrpcService};
use stormbreak::{Budget, EventKind, Gate, GateState, Hedge, Overrides, Share, StopReason};
use tonic::codec::{Codec, DecodeBuf, Decoder, EncodeBuf, Encoder};
use tonic::metadata::MetadataMap;
use tonic::transport::Channel;
use tonic::transport::server::TcpIncoming;
use tonic::{Code, Request, Response, Status, Streaming};
use tower::{Layer, service_fn};

use crate::http::server::ClosedPort;
use crate::{Journal, PATIENCE, ms, quick, secs, until};

/// Messages are plain bytes, so no protobuf compiler is needed.
pub(crate) struct Raw;

impl Codec for Raw {
    type Encode = Bytes;
    type Decode = Bytes;
    type Encoder = Self;
    type Decoder = Self;

    fn encoder(&mut self) -> Self {
        Self
    }

    fn decoder(&mut self) -> Self {
        Self
    }
}

impl Encoder for Raw {
    type Item = Bytes;
    type Error = Status;

    fn encode(&mut self, item: Bytes, out: &mut EncodeBuf<'_>) -> Result<(), Status> {
        out.put(item);
        Ok(())
    }
}

impl Decoder for Raw {
    type Item = Bytes;
    type Error = Status;

    fn decode(&mut self, input: &mut DecodeBuf<'_>) -> Result<Option<Bytes>, Status> {
        Ok(Some(input.copy_to_bytes(input.remaining())))
    }
}

/// What the server does with a call's first message.
#[derive(Clone)]
pub(crate) enum Act {
    Echo,
    Fail(Status),
    /// Sends the headers, then `UNAVAILABLE` in the trailers.
    FailLate,
    Hang,
    /// Sends the headers, and nothing more.
    Stall,
}

pub(crate) fn unavailable() -> Act {
    Act::Fail(Status::unavailable("draining"))
}

fn pushing_back(code: Code, millis: &str) -> Act {
    let mut status = Status::new(code, "");
    status
        .metadata_mut()
        .insert("grpc-retry-pushback-ms", millis.parse().unwrap());
    Act::Fail(status)
}

pub(crate) struct Backend {
    url: String,
    seen: Arc<Mutex<Vec<(MetadataMap, Bytes)>>>,
}

impl Backend {
    /// Acts in order, and in the last way from then on.
    pub(crate) fn start(acts: impl Into<Arc<[Act]>>) -> Self {
        let (acts, port) = (acts.into(), ClosedPort::new());
        let backend = Self {
            url: port.url(),
            seen: Arc::default(),
        };
        let seen = Arc::clone(&backend.seen);
        let method = service_fn(move |request: Request<Streaming<Bytes>>| {
            let (acts, seen) = (Arc::clone(&acts), Arc::clone(&seen));
            async move {
                let (metadata, _, mut messages) = request.into_parts();
                let message = messages.message().await?.unwrap_or_default();
                let index = {
                    let mut seen = seen.lock().unwrap();
                    seen.push((metadata, message.clone()));
                    seen.len().min(acts.len()) - 1
                };
                let answer = match acts[index].clone() {
                    Act::Echo => Ok(message),
                    Act::Fail(status) => return Err(status),
                    Act::FailLate => Err(Status::unavailable("late")),
                    Act::Hang => std::future::pending().await,
                    Act::Stall => return Ok(Response::new(stream::pending().boxed())),
                };
                Ok(Response::new(stream::iter([answer]).boxed()))
            }
        });
        let service = service_fn(move |request: http::Request<tonic::body::Body>| {
            let method = method.clone();
            async move {
                let mut grpc = tonic::server::Grpc::new(Raw);
                Ok::<_, Infallible>(grpc.streaming(method, request).await)
            }
        });
        let incoming = TcpIncoming::from(port.listen());
        tokio::spawn(tonic::transport::Server::builder().serve_with_incoming(service, incoming));
        backend
    }

    pub(crate) fn requests(&self) -> usize {
        self.seen.lock().unwrap().len()
    }

    pub(crate) fn client(&self, retry: impl Into<Retry>) -> GrpcService<Channel> {
        GrpcLayer::new(retry).layer(channel(&self.url))
    }
}

const METHOD: PathAndQuery = PathAndQuery::from_static("/test.Echo/Say");

pub(crate) fn channel(url: &str) -> Channel {
    Channel::from_shared(url.to_owned()).unwrap().connect_lazy()
}

fn retry() -> Retry {
    Retry::new(quick(3).build().unwrap())
}

pub(crate) fn hello(overrides: Overrides) -> Request<Bytes> {
    let mut request = Request::new(Bytes::from("hello"));
    request.extensions_mut().insert(overrides);
    request
}

pub(crate) async fn say<S>(service: S, request: Request<Bytes>) -> Result<Response<Bytes>, Status>
where
    S: tonic::client::GrpcService<
            tonic::body::Body,
            ResponseBody = tonic::body::Body,
            Error = Status,
        >,
{
    let mut client = tonic::client::Grpc::new(service);
    client.ready().await?;
    client.unary(request, METHOD, Raw).await
}

pub(crate) fn summary(status: &Status) -> (Code, u32, StopReason) {
    let ours = stormbreak::Error::find(status).unwrap();
    (status.code(), ours.attempts(), ours.reason())
}

async fn failure(service: GrpcService<Channel>, overrides: Overrides) -> (Code, u32, StopReason) {
    summary(&say(service, hello(overrides)).await.unwrap_err())
}

#[tokio::test]
async fn unavailable_is_retried_with_the_same_message_and_metadata() {
    let backend = Backend::start([unavailable(), unavailable(), Act::Echo]);
    let mut request = hello(Overrides::new());
    request
        .metadata_mut()
        .insert("tenant", "7".parse().unwrap());
    let response = say(backend.client(retry()), request).await.unwrap();
    assert_eq!(response.get_ref(), "hello");
    assert_eq!(Outcome::of(response.extensions()).attempts(), 3);
    for (metadata, message) in backend.seen.lock().unwrap().iter() {
        assert!(metadata.get("tenant").unwrap() == "7" && message == "hello");
    }
}

#[tokio::test]
async fn the_last_status_comes_back_whole_with_the_stop_reason() {
    let mut sent = Status::with_details(Code::Unavailable, "draining", "details".into());
    sent.metadata_mut().insert("zone", "b".parse().unwrap());
    let backend = Backend::start([Act::Fail(sent)]);
    let status = say(backend.client(retry()), hello(Overrides::new()))
        .await
        .unwrap_err();
    assert_eq!(summary(&status), (Code::Unavailable, 3, AttemptsExhausted));
    assert_eq!(
        (status.message(), status.details()),
        ("draining", &b"details"[..])
    );
    assert_eq!(status.metadata().get("zone").unwrap(), "b");
}

#[tokio::test]
async fn other_statuses_get_one_attempt() {
    for (code, reason) in [
        (Code::InvalidArgument, NotRetryable),
        (Code::NotFound, NotRetryable),
        (Code::Internal, NotRetryable),
        (Code::ResourceExhausted, NotRepeatable),
        (Code::DeadlineExceeded, NotRepeatable),
    ] {
        let backend = Backend::start([Act::Fail(Status::new(code, ""))]);
        assert_eq!(
            failure(backend.client(retry()), Overrides::new()).await,
            (code, 1, reason)
        );
    }
}

#[tokio::test]
async fn pushback_is_a_least_wait_or_a_ban() {
    let backend = Backend::start([pushing_back(Code::ResourceExhausted, "40"), Act::Echo]);
    let policy = quick(3).build().unwrap();
    let journal = Journal::of(&policy);
    say(backend.client(policy), hello(Overrides::new()))
        .await
        .unwrap();
    assert!(journal.waits()[0] >= ms(40));

    for (millis, reason) in [("-1", NotRepeatable), ("3600000", RetryAfterTooLong)] {
        let backend = Backend::start([pushing_back(Code::Unavailable, millis)]);
        let failure = failure(backend.client(retry()), Overrides::new()).await;
        assert_eq!(failure, (Code::Unavailable, 1, reason));
    }
}

#[tokio::test]
async fn an_unsafe_method_is_retried_only_if_it_never_arrived() {
    let once_only = || Overrides::new().idempotent(false);
    let backend = Backend::start([unavailable()]);
    let answered = failure(backend.client(retry()), once_only()).await;
    assert_eq!(answered, (Code::Unavailable, 1, NotRepeatable));

    let closed = ClosedPort::new();
    let refused = failure(
        GrpcLayer::new(retry()).layer(channel(&closed.url())),
        once_only(),
    )
    .await;
    assert_eq!(refused, (Code::Unavailable, 3, AttemptsExhausted));
}

#[tokio::test]
async fn a_timeout_is_retried_only_for_an_idempotent_method() {
    let backend = Backend::start([Act::Hang]);
    let hurried = || Overrides::new().attempt_timeout(ms(30));
    let plain = failure(backend.client(retry()), hurried()).await;
    assert_eq!(plain, (Code::DeadlineExceeded, 1, NotRepeatable));
    let marked = failure(backend.client(retry()), hurried().idempotent(true)).await;
    assert_eq!(marked, (Code::DeadlineExceeded, 3, AttemptsExhausted));
}

#[tokio::test]
async fn the_requests_timeout_spans_all_its_attempts() {
    let backend = Backend::start([unavailable()]);
    let settings = quick(9).base(ms(100)).factor(1000.0).cap(secs(100));
    let mut request = hello(Overrides::new());
    request.set_timeout(secs(90));
    let status = say(backend.client(settings.build().unwrap()), request)
        .await
        .unwrap_err();
    assert_eq!(
        summary(&status),
        (Code::Unavailable, 2, StopReason::Deadline)
    );

    let seen = backend.seen.lock().unwrap();
    let left = seen[1].0.get("grpc-timeout").unwrap().to_str().unwrap();
    assert!(left.strip_suffix('u').unwrap().parse::<u64>().unwrap() <= 89_900_000);
}

#[tokio::test]
async fn a_message_over_the_replay_limit_is_sent_once() {
    let backend = Backend::start([unavailable()]);
    let failure = failure(backend.client(retry().replay_limit(4)), Overrides::new()).await;
    assert_eq!(failure, (Code::Unavailable, 1, NotRepeatable));
}

#[tokio::test]
async fn a_failure_after_the_headers_is_retried_only_with_buffering() {
    for (retry, succeeds) in [(retry(), false), (retry().buffer_responses(64), true)] {
        let backend = Backend::start([Act::FailLate, Act::Echo]);
        let result = say(backend.client(retry), hello(Overrides::new())).await;
        assert_eq!(result.is_ok(), succeeds, "{result:?}");
    }
}

/// The milliseconds in each request's `grpc-timeout`, and its count of earlier attempts.
fn announced(backend: &Backend) -> Vec<(u64, Option<String>)> {
    let of = |(metadata, _): &(MetadataMap, Bytes)| {
        let text = |name| Some(metadata.get(name)?.to_str().unwrap().to_owned());
        let timeout = text("grpc-timeout").unwrap();
        let micros: u64 = timeout.strip_suffix('u').unwrap().parse().unwrap();
        (micros / 1000, text("grpc-previous-rpc-attempts"))
    };
    backend.seen.lock().unwrap().iter().map(of).collect()
}

#[tokio::test]
async fn each_attempt_tells_the_server_its_cutoff_and_its_number() {
    for settings in [
        quick(3).attempt_timeout(secs(30)),
        quick(3).deadline(secs(30)),
    ] {
        for own_timeout in [None, Some(secs(90))] {
            let backend = Backend::start([unavailable(), unavailable(), Act::Echo]);
            let mut request = hello(Overrides::new());
            own_timeout.inspect(|&timeout| request.set_timeout(timeout));
            let policy = settings.build().unwrap();
            // A request's own timeout takes the place of the policy's deadline.
            let is_replaced = stormbreak::unstable::resolved(&policy).deadline.is_some();
            let most = own_timeout.filter(|_| is_replaced).unwrap_or(secs(30));
            say(backend.client(policy), request).await.unwrap();
            let (timeouts, earlier): (Vec<_>, Vec<_>) = announced(&backend).into_iter().unzip();
            assert!(
                timeouts
                    .iter()
                    .all(|&it| ms(it) <= most && ms(it) > most / 2),
                "{timeouts:?}"
            );
            assert_eq!(earlier, [None, Some("1".into()), Some("2".into())]);
        }
    }
}

#[tokio::test]
async fn a_failure_in_the_trailers_earns_nothing_and_opens_the_breaker() {
    let backend = Backend::start([unavailable(), Act::FailLate]);
    let breaker = Gate::breaker()
        .min_calls(5)
        .failure_rate(Share::percent(100.0));
    let settings = quick(3).budget(Budget::token_bucket()).gate(breaker);
    let policy = settings.build().unwrap();
    let journal = Journal::of(&policy);
    for _ in 0..4 {
        let ended = say(backend.client(policy.clone()), hello(Overrides::new())).await;
        assert_eq!(ended.unwrap_err().message(), "late");
    }
    assert_eq!(backend.requests(), 5);
    let now = policy.snapshot();
    assert_eq!((now.budget.tokens, now.gate.in_flight), (Some(495.0), 0));
    assert_eq!(now.gate.state, GateState::Refusing);
    let is_unavailable = |event: &&EventKind| {
        matches!(
            event,
            EventKind::AttemptEnded {
                grpc_status: Some(14),
                ..
            }
        )
    };
    assert_eq!(journal.events().iter().filter(is_unavailable).count(), 5);
}

#[tokio::test]
async fn a_success_in_the_trailers_counts_once_and_an_open_stream_holds_no_slot() {
    let backend = Backend::start([unavailable(), Act::Echo]);
    let settings = quick(3).budget(Budget::token_bucket()).gate(Gate::limit(1));
    let policy = settings.build().unwrap();
    let mut client = tonic::client::Grpc::new(backend.client(policy.clone()));
    client.ready().await.unwrap();
    let unread = client.server_streaming(hello(Overrides::new()), METHOD, Raw);
    let unread = unread.await.unwrap();
    let state = || {
        (
            policy.snapshot().budget.tokens,
            policy.snapshot().gate.in_flight,
        )
    };
    assert_eq!(state(), (Some(495.0), 0));
    let read = say(backend.client(policy.clone()), hello(Overrides::new()));
    read.await.unwrap();
    assert_eq!(state(), (Some(496.0), 0));
    let mut stream = unread.into_inner();
    stream.message().await.unwrap();
    drop(stream);
    assert_eq!(state(), (Some(500.0), 0));
}

#[tokio::test]
async fn a_response_that_stalls_after_its_headers_is_no_success_and_stays_a_trial() {
    let backend = Backend::start([Act::Stall]);
    let breaker = Gate::breaker()
        .min_calls(1)
        .trial_calls(1)
        .open_for(secs(1000));
    let policy = quick(1).deadline(secs(100)).gate(breaker).build().unwrap();
    let open = async || {
        let mut client = tonic::client::Grpc::new(backend.client(policy.clone()));
        client.ready().await?;
        client
            .server_streaming(hello(Overrides::new()), METHOD, Raw)
            .await
    };
    let skip = async |span| {
        tokio::time::pause();
        tokio::time::advance(span).await;
        tokio::time::resume();
    };
    let state = || policy.snapshot().gate.state;
    let journal = Journal::of(&policy);
    drop(open().await.unwrap());
    assert_eq!(journal.events().last(), Some(&EventKind::Dropped));
    assert_eq!(state(), GateState::Passing);
    let overdue = open().await.unwrap();
    skip(secs(100)).await;
    drop(overdue);
    assert_eq!(state(), GateState::Refusing);

    skip(secs(1000)).await;
    let mut trial = open().await.unwrap().into_inner();
    assert_eq!(
        summary(&open().await.unwrap_err()).2,
        StopReason::CircuitOpen
    );
    // One that is read for long enough is a stream, and a success.
    tokio::time::pause();
    tokio::time::timeout(secs(4), trial.message())
        .await
        .unwrap_err();
    assert_eq!(state(), GateState::Passing);
}

#[tokio::test]
async fn only_a_method_that_is_called_idempotent_is_hedged() {
    let retry = || Retry::new(quick(3).hedge(Hedge::after(ms(5))).build().unwrap());
    let backend = Backend::start([Act::Hang]);
    let hurried = Overrides::new().deadline(ms(100));
    assert_eq!(failure(backend.client(retry()), hurried).await.1, 1);

    // Headers alone win nothing.
    for acts in [
        [Act::Hang, Act::FailLate, Act::Echo],
        [Act::Stall, Act::Stall, Act::Echo],
    ] {
        let backend = Backend::start(acts);
        let request = hello(Overrides::new().idempotent(true));
        let answer = tokio::time::timeout(PATIENCE, say(backend.client(retry()), request));
        assert_eq!(answer.await.unwrap().unwrap().get_ref(), "hello");
    }
}

#[tokio::test]
async fn a_stream_that_stays_open_is_retried_and_not_held_up() {
    let backend = Backend::start([unavailable(), Act::Echo]);
    let mut client = tonic::client::Grpc::new(backend.client(retry()));
    client.ready().await.unwrap();
    let open = stream::iter([Bytes::from("first")]).chain(stream::pending());
    let mut response = client
        .streaming(Request::new(open), METHOD, Raw)
        .await
        .unwrap();
    assert_eq!(
        response.get_mut().message().await.unwrap().unwrap(),
        "first"
    );
}

#[tokio::test]
async fn stacked_layers_do_not_multiply() {
    let backend = Backend::start([unavailable()]);
    let policy = || quick(4).build().unwrap();
    let stack = GrpcLayer::new(policy()).layer(backend.client(policy()));
    let status = say(stack, hello(Overrides::new())).await.unwrap_err();
    assert_eq!(summary(&status), (Code::Unavailable, 4, AttemptsExhausted));
    assert_eq!(backend.requests(), 4);
}

#[tokio::test]
async fn calls_with_their_own_limits_share_one_budget() {
    let backend = Backend::start([unavailable()]);
    let client = backend.client(quick(3).budget(Budget::grpc_throttle()).build().unwrap());
    let four = || Overrides::new().max_attempts(4);
    assert_eq!(failure(client.clone(), four()).await.1, 4);
    assert_eq!(
        failure(client, four()).await,
        (Code::Unavailable, 1, BudgetExhausted)
    );
}

#[tokio::test]
async fn a_dropped_call_leaks_no_permit() {
    let backend = Backend::start([unavailable(), Act::Hang]);
    let policy = quick(3)
        .mode(stormbreak::Mode::IstioBudget)
        .build()
        .unwrap();
    let held = || {
        let budget = policy.snapshot().budget;
        (budget.in_flight, budget.active_retries)
    };
    tokio::select! {
        result = say(backend.client(policy.clone()), hello(Overrides::new())) => panic!("{result:?}"),
        () = until(|| backend.requests() == 2 && held() == (1, 1)) => {}
    }
    assert_eq!(held(), (0, 0));
}
