//! What a request may not do, and that what it may do can be plotted.

use stormbreak_measure::line::{MOST_LANES, SENT_NAME_BYTES};
use stormbreak_measure::parse::Parser;
use stormbreak_service::wire;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::{Backend, PATIENCE, send};

async fn status_line(stream: &mut TcpStream) -> String {
    let mut start = [0; 12];
    stream.read_exact(&mut start).await.unwrap();
    String::from_utf8_lossy(&start).into_owned()
}

#[tokio::test]
async fn a_head_past_the_limit_is_refused_however_it_arrives() {
    let backend = Backend::start("--failure-rate 0");
    for (bytes, status) in [(60_000, 200), (66_000, 431), (90_000, 431)] {
        let mut stream = TcpStream::connect(backend.addr).await.unwrap();
        let head = format!("GET /call HTTP/1.1\r\nx: {}\r\n\r\n", "a".repeat(bytes));
        stream.write_all(head.as_bytes()).await.unwrap();
        assert_eq!(status_line(&mut stream).await, format!("HTTP/1.1 {status}"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_body_that_stalls_is_timed_out() {
    let backend = Backend::start("--failure-rate 0");
    for route in ["POST /call", "PUT /faults"] {
        // Written before the runtime can idle, which would move the clock on.
        let mut stream = std::net::TcpStream::connect(backend.addr).unwrap();
        let request = format!("{route} HTTP/1.1\r\ncontent-length: 100\r\n\r\n{{");
        std::io::Write::write_all(&mut stream, request.as_bytes()).unwrap();
        stream.set_nonblocking(true).unwrap();
        let mut stream = TcpStream::from_std(stream).unwrap();
        assert_eq!(status_line(&mut stream).await, "HTTP/1.1 408");
    }
}

#[tokio::test]
async fn every_lane_that_is_served_can_be_read_from_the_log() {
    let backend = Backend::start("--failure-rate 0");
    let longest = reqwest::header::HeaderValue::from_bytes(&[0xff; SENT_NAME_BYTES]).unwrap();
    assert_eq!(send(backend.call()).await.0, 200);
    assert_eq!(
        send(backend.call().header(wire::LANE, longest)).await.0,
        200
    );
    for lane in 2..=MOST_LANES {
        let status = send(backend.call().header(wire::LANE, lane)).await.0;
        assert_eq!(status, if lane < MOST_LANES { 200 } else { 400 });
    }
    let mut parser = Parser::default();
    let lines = backend.stop(PATIENCE, "").await;
    let log: String = lines.iter().map(|line| format!("{line}\n")).collect();
    parser.feed("log", log.as_bytes()).unwrap();
    assert_eq!(
        parser.finish().unwrap().results.summary.modes.len(),
        MOST_LANES
    );
}
