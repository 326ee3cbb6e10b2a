//! Connections to the one upstream.
//!
//! hyper-util's pool serves many hosts and starts a task for each answer, which costs a proxy about a
//! tenth of its speed.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use axum::BoxError;
use axum::body::Body;
use axum::extract::Request;
use axum::http::Response;
use hyper::body::Incoming;
use hyper::client::conn::http1::{Builder, SendRequest};
use hyper_util::rt::TokioIo;
use stormbreak_service::wire::IDLE_CONNECTION_LIMIT;
use tokio::net::TcpStream;
use tokio::time::{Instant, timeout};

const CONNECT_LIMIT: Duration = Duration::from_secs(5);
/// The oldest of any more are closed once their answers have ended.
const MOST_KEPT: usize = 1024;
/// Well before an agent would close it, since a request that crosses the close is lost.
const LONGEST_IDLE: Duration = Duration::from_secs(IDLE_CONNECTION_LIMIT.as_secs() / 2);

/// Each with when it was last used, the latest at the back. Some may still be streaming an answer.
type Kept = VecDeque<(SendRequest<Body>, Instant)>;

#[derive(Debug)]
pub(crate) struct Pool {
    /// A host and a port.
    address: String,
    kept: Mutex<Kept>,
}

impl Pool {
    pub(crate) fn new(address: String) -> Self {
        Self {
            address,
            kept: Mutex::default(),
        }
    }

    fn kept(&self) -> MutexGuard<'_, Kept> {
        self.kept.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The latest, so that those which a burst has left over are not used just as they close.
    fn take_idle(&self) -> Option<SendRequest<Body>> {
        let mut kept = self.kept();
        let latest = kept.iter().rposition(|it| it.0.is_ready())?;
        let (connection, used) = kept.remove(latest)?;
        (used.elapsed() < LONGEST_IDLE).then_some(connection)
    }

    fn keep(&self, connection: SendRequest<Body>) {
        let (now, mut kept) = (Instant::now(), self.kept());
        kept.push_back((connection, now));
        while kept.len() > MOST_KEPT || now.duration_since(kept[0].1) > LONGEST_IDLE {
            kept.pop_front();
        }
    }

    async fn send_on_new(&self, request: Request) -> Result<Response<Incoming>, BoxError> {
        let stream = timeout(CONNECT_LIMIT, TcpStream::connect(&self.address)).await??;
        stream.set_nodelay(true)?;
        let (mut connection, driver) = Builder::new()
            .writev(false)
            .handshake(TokioIo::new(stream))
            .await?;
        tokio::spawn(driver);
        let response = connection.send_request(request).await?;
        self.keep(connection);
        Ok(response)
    }

    pub(crate) async fn send(&self, mut request: Request) -> Result<Response<Incoming>, BoxError> {
        if let Some(mut connection) = self.take_idle() {
            match connection.try_send_request(request).await {
                Ok(response) => {
                    self.keep(connection);
                    return Ok(response);
                }
                // It comes back only if the connection closed before any of it was sent.
                Err(mut error) => request = error.take_message().ok_or(error.into_error())?,
            }
        }
        // Boxed, since few requests need it.
        Box::pin(self.send_on_new(request)).await
    }
}
