//! TLS that fails after its handshake. A stand-in fails as rustls and OpenSSL do, since the real
//! ones need a C compiler.

use std::io::{self, ErrorKind};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use http::{Method, Request};
use hyper::rt::{Read, ReadBufCursor, Write};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::{Connected, Connection, HttpConnector};
use hyper_util::rt::{TokioExecutor, TokioIo};
use stormbreak::StopReason::{AttemptsExhausted, NotRepeatable, NotRetryable};
use tokio::net::TcpStream;
use tower::{Layer, ServiceExt};

use super::retry;
use crate::http::server::{Server, status};

/// A connection on which whatever arrives fails to decrypt.
struct Failing(TokioIo<TcpStream>, ErrorKind, &'static str);

impl Read for Failing {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        _: ReadBufCursor<'_>,
    ) -> Poll<io::Result<()>> {
        let mut byte = [0];
        let mut buffer = tokio::io::ReadBuf::new(&mut byte);
        ready!(self.0.inner().poll_peek(cx, &mut buffer))?;
        Poll::Ready(Err(io::Error::new(self.1, self.2)))
    }
}

impl Write for Failing {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write(cx, bytes)
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}

impl Connection for Failing {
    fn connected(&self) -> Connected {
        Connected::new()
    }
}

#[tokio::test]
async fn a_corrupt_record_is_a_broken_connection_and_a_rejected_certificate_is_not() {
    use ErrorKind::{InvalidData, Other};

    let broken = [(3, AttemptsExhausted), (1, NotRepeatable)];
    let rejected = [(1, NotRetryable); 2];
    for (kind, text, expected) in [
        (InvalidData, "cannot decrypt peer's message", broken),
        (InvalidData, "received fatal alert: BadRecordMac", broken),
        (Other, "decryption failed or bad record mac", broken),
        (
            InvalidData,
            "received fatal alert: CertificateRequired",
            rejected,
        ),
        (InvalidData, "received fatal alert: UnknownCA", rejected),
        (Other, "tlsv1 alert unknown ca", rejected),
    ] {
        for (method, expected) in [Method::GET, Method::POST].into_iter().zip(expected) {
            let server = Server::start([status(200)]);
            let tls = HttpConnector::new().map_response(move |tcp| Failing(tcp, kind, text));
            let client = retry().layer(Client::builder(TokioExecutor::new()).build(tls));
            let request = Request::builder().method(method).uri(server.url());
            let result = client.oneshot(request.body(String::new()).unwrap()).await;
            let error = result.map(drop).unwrap_err();
            assert_eq!((error.attempts(), error.reason()), expected, "{text}");
        }
    }
}
