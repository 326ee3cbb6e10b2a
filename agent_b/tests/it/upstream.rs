//! In front of a real service.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use agent_b::{Network, Upstream};
use axum::Router;
use axum::body::Body;
use axum::extract::Request;
use axum::http::StatusCode;
use axum::routing::get;
use futures_util::future::join_all;
use reqwest::Method;
use stormbreak_service::log::Log;
use stormbreak_service::{Guard, Lifecycle, Listener};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::{Backend, PATIENCE, parse, send};

/// A service that sends each body back as it comes, and says in a header what it was asked.
fn echo() -> Router {
    Router::new().fallback(async |request: Request| {
        let (head, body) = request.into_parts();
        let names: Vec<_> = head.headers.keys().map(|it| it.as_str()).collect();
        let asked = format!("{} {} {}", head.method, head.uri, names.join(","));
        (StatusCode::IM_A_TEAPOT, [("asked", asked)], Body::new(body))
    })
}

fn before(service: Router, flags: &str) -> Backend {
    let (listener, log) = (
        Listener::loopback().unwrap(),
        Log::to(std::io::sink()).unwrap(),
    );
    let upstream = Upstream::parse(&listener.addr().to_string()).unwrap();
    stormbreak_service::serve(listener, service, &Lifecycle::default(), &log);
    let config = (parse(flags).unwrap().backend).config_before(upstream, None, "full-jitter");
    Backend::serve(config.unwrap(), &Guard::default(), |listener, config| {
        Network::of_all(listener, config).unwrap()
    })
}

async fn read_until(stream: &mut TcpStream, wanted: &str) -> String {
    let mut read = Vec::new();
    while !String::from_utf8_lossy(&read).contains(wanted) {
        assert!(
            stream.read_buf(&mut read).await.unwrap() > 0,
            "{}",
            String::from_utf8_lossy(&read)
        );
    }
    String::from_utf8_lossy(&read).into_owned()
}

#[tokio::test]
async fn any_method_path_and_header_is_passed_on_even_if_it_is_one_of_ours() {
    let backend = before(echo(), "");
    for (method, path) in [
        (Method::PUT, "/faults"),
        (Method::GET, "/metrics"),
        (Method::PATCH, "/a%2Fb//c?d=%20"),
    ] {
        let request = backend
            .request(method.clone(), path)
            .header("x-own", "1")
            .body("text");
        let response = request
            .header("connection", "x-hop")
            .header("x-hop", "1")
            .send()
            .await
            .unwrap();
        let asked = response.headers()["asked"].to_str().unwrap().to_owned();
        assert!(asked.starts_with(&format!("{method} {path} ")), "{asked}");
        assert!(
            asked.contains("x-own") && !asked.contains("x-hop"),
            "{asked}"
        );
        assert_eq!(
            (response.status().as_u16(), &*response.text().await.unwrap()),
            (418, "text")
        );
    }
}

#[tokio::test]
async fn bodies_stream_and_no_request_chooses_the_upstream() {
    let (backend, other) = (
        before(echo(), "--shield"),
        std::net::TcpListener::bind("127.0.0.1:0").unwrap(),
    );
    let (mut stream, elsewhere) = (
        TcpStream::connect(backend.addr).await.unwrap(),
        other.local_addr().unwrap(),
    );
    let head = format!(
        "POST http://{elsewhere}/a HTTP/1.1\r\nhost: {elsewhere}\r\ntransfer-encoding: chunked\r\n\r\n"
    );
    stream
        .write_all(format!("{head}5\r\nfirst\r\n").as_bytes())
        .await
        .unwrap();
    assert!(
        read_until(&mut stream, "first")
            .await
            .contains("asked: POST /a ")
    );
    stream.write_all(b"4\r\nlast\r\n0\r\n\r\n").await.unwrap();
    read_until(&mut stream, "0\r\n\r\n").await;
    stream
        .write_all(format!("CONNECT {elsewhere} HTTP/1.1\r\n\r\n").as_bytes())
        .await
        .unwrap();
    read_until(&mut stream, " 405 ").await;
    other.set_nonblocking(true).unwrap();
    assert!(other.accept().is_err());
}

#[tokio::test]
async fn a_fault_comes_in_place_of_the_service_and_retries_are_counted() {
    let backend = before(
        echo().route("/down", get(StatusCode::BAD_GATEWAY)),
        "--script 503,429",
    );
    let mut statuses = Vec::new();
    for (path, header, value) in [
        ("/a", "x-request-id", "7"),
        ("/a", "x-request-id", "7"),
        ("/a", "x-request-id", "7"),
        ("/down", "x-request-id", "7"),
        ("/a", "x-envoy-attempt-count", "4"),
    ] {
        statuses.push(
            send(backend.request(Method::GET, path).header(header, value))
                .await
                .0,
        );
    }
    assert_eq!(statuses, [503, 429, 418, 502, 418]);
    let lines = backend.stop(PATIENCE, "request").await;
    let logged: Vec<_> = lines
        .iter()
        .map(|it| (it["attempt"].as_u64().unwrap(), it["outcome"] == "success"))
        .collect();
    assert_eq!(
        logged,
        [(1, false), (2, false), (3, true), (1, false), (4, true)]
    );
}

#[tokio::test]
async fn workers_limit_the_requests_that_the_service_has_at_once() {
    let counts = Arc::new([AtomicUsize::new(0), AtomicUsize::new(0)]);
    let seen = counts.clone();
    let service = Router::new().fallback(async move || {
        let [now, most] = &*seen;
        most.fetch_max(now.fetch_add(1, Ordering::SeqCst) + 1, Ordering::SeqCst);
        tokio::time::sleep(Duration::from_millis(10)).await;
        now.fetch_sub(1, Ordering::SeqCst);
        Ok::<_, Infallible>(())
    });
    let backend = before(service, "--workers 2");
    let answers = join_all((0..12).map(|_| send(backend.call()))).await;
    assert!(answers.iter().all(|(status, _)| *status == 200));
    assert!(counts[1].load(Ordering::SeqCst) <= 2);
}

#[test]
fn an_upstream_is_only_a_plain_host_and_port() {
    for url in [
        "https://127.0.0.1",
        "http://127.0.0.1/api",
        "http://me:secret@127.0.0.1",
    ] {
        assert!(Upstream::parse(url).is_err(), "{url}");
    }
}

#[tokio::test]
async fn a_connection_that_is_streaming_or_has_closed_is_not_used_again() {
    let closing = get(async || [("connection", "close")]);
    let backend = before(echo().route("/last", closing), "");
    let mut stream = TcpStream::connect(backend.addr).await.unwrap();
    let open = "POST / HTTP/1.1\r\nhost: a\r\ntransfer-encoding: chunked\r\n\r\n5\r\nfirst\r\n";
    stream.write_all(open.as_bytes()).await.unwrap();
    read_until(&mut stream, "first").await;
    for (path, status) in [("/last", 200), ("/", 418)].repeat(10) {
        let response = backend.request(Method::GET, path).send().await.unwrap();
        assert_eq!(response.status(), status);
    }
    let mut old = TcpStream::connect(backend.addr).await.unwrap();
    old.write_all(b"GET / HTTP/1.0\r\n\r\n").await.unwrap();
    read_until(&mut old, "asked: GET / host").await;
}
