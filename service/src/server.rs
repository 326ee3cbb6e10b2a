//! The accept loop. It is ours, not `axum::serve`, so that a handler can reset its connection and
//! a shortage of descriptors is told and relieved.

use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use axum::Router;
use axum::http::{HeaderValue, header};
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpStream;
use tokio::time::{Instant, sleep};

use crate::log::Log;
use crate::wire::IDLE_CONNECTION_LIMIT;
use crate::{Lifecycle, Listener, descriptors};

const ACCEPT_PAUSE: Duration = Duration::from_millis(5);
/// How long after its last sign a shortage of descriptors is taken to be over.
const SHORTAGE_MEMORY: Duration = Duration::from_secs(10);
const MAX_HEAD_BYTES: usize = 64 * 1024;

/// As an extension of a response: send nothing, and reset the connection.
#[derive(Clone, Copy, Debug)]
pub struct ResetConnection;

/// Serves `router` in the background until `lifecycle` stops.
pub fn serve(listener: Listener, router: Router, lifecycle: &Lifecycle, log: &Log) {
    // Without this, axum builds a handler's route anew for each request.
    let router = router.with_state(());
    lifecycle.spawn(accept(listener, router, lifecycle.clone(), log.clone()));
}

async fn accept(listener: Listener, router: Router, lifecycle: Lifecycle, log: Log) {
    let short = Arc::new(AtomicBool::new(false));
    let mut last_short = Instant::now();
    let mut stopping = pin!(lifecycle.stopping());
    loop {
        let accepted = tokio::select! {
            biased;
            () = &mut stopping => return,
            accepted = listener.socket.accept() => accepted,
        };
        match accepted {
            Ok((stream, _)) => {
                if last_short.elapsed() > SHORTAGE_MEMORY {
                    short.store(false, Ordering::Relaxed);
                }
                let (router, short) = (router.clone(), short.clone());
                lifecycle.spawn(connection(stream, router, short, lifecycle.clone()));
            }
            Err(error) if descriptors::is_shortage(&error) => {
                last_short = Instant::now();
                if !short.swap(true, Ordering::Relaxed) {
                    log.warn(format!(
                        "out of file descriptors (the limit is {}), so new connections had to \
                         wait; raise `ulimit -n`",
                        descriptors::raise_limit()
                    ));
                }
                sleep(ACCEPT_PAUSE).await;
            }
            // Any other error is about one connection, which is gone.
            Err(_) => sleep(Duration::ZERO).await,
        }
    }
}

async fn connection(
    mut stream: TcpStream,
    router: Router,
    short_of_descriptors: Arc<AtomicBool>,
    lifecycle: Lifecycle,
) {
    let _ = stream.set_nodelay(true);
    let router = TowerToHyperService::new(router);
    let reset = AtomicBool::new(false);
    let service = service_fn(|request| async {
        let Ok(mut response) = router.call(request).await;
        if response.extensions().get::<ResetConnection>().is_some() {
            reset.store(true, Ordering::Relaxed);
            return Err(io::Error::from(io::ErrorKind::ConnectionReset));
        }
        if short_of_descriptors.load(Ordering::Relaxed) {
            let close = HeaderValue::from_static("close");
            response.headers_mut().insert(header::CONNECTION, close);
        }
        Ok(response)
    });
    let served = {
        let mut http = pin!(
            http1::Builder::new()
                // Most answers are small, and one plain write costs less than a vectored one.
                .writev(false)
                .timer(TokioTimer::new())
                .header_read_timeout(IDLE_CONNECTION_LIMIT)
                .max_buf_size(MAX_HEAD_BYTES)
                .max_header_size(MAX_HEAD_BYTES)
                .serve_connection(TokioIo::new(&mut stream), service)
        );
        tokio::select! {
            biased;
            served = &mut http => served,
            () = lifecycle.stopping() => {
                http.as_mut().graceful_shutdown();
                http.await
            }
        }
    };
    // Callers with timeouts hang up, many times a second in a storm. After an orderly close, each
    // would keep one of its machine's ports for a minute.
    let has_hung_up = served.is_err_and(|error| error.is_incomplete_message());
    if has_hung_up || reset.load(Ordering::Relaxed) {
        let _ = stream.set_zero_linger();
    }
}
