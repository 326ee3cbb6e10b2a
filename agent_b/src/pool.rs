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
use tokio::net::TcpStream;
use tokio::time::timeout;

const CONNECT_LIMIT: Duration = Duration::from_secs(5);
/// Any more are closed once their answers have ended.
const MOST_KEPT: usize = 1024;
/// A kept connection may still be streaming an answer. After this many such, a new one is opened.
const MOST_TRIED: usize = 16;

#[derive(Debug)]
pub(crate) struct Pool {
    /// A host and a port.
    address: String,
    kept: Mutex<VecDeque<SendRequest<Body>>>,
}

impl Pool {
    pub(crate) fn new(address: String) -> Self {
        Self {
            address,
            kept: Mutex::default(),
        }
    }

    fn kept(&self) -> MutexGuard<'_, VecDeque<SendRequest<Body>>> {
        self.kept.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn take_idle(&self) -> Option<SendRequest<Body>> {
        let mut kept = self.kept();
        for _ in 0..MOST_TRIED {
            let connection = kept.pop_front()?;
            if connection.is_ready() {
                return Some(connection);
            } else if !connection.is_closed() {
                kept.push_back(connection);
            }
        }
        None
    }

    fn keep(&self, connection: SendRequest<Body>) {
        let mut kept = self.kept();
        if kept.len() < MOST_KEPT {
            kept.push_back(connection);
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
