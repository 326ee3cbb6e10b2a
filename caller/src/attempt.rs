//! The innermost middleware, which sees every attempt whichever library decided on it.

use std::borrow::Cow;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use axum::http::Extensions;
use reqwest::{Request, Response};
use reqwest_middleware::{Middleware, Next};
use stormbreak::unstable::is_permanent;
use stormbreak_measure::event::{Event, Sink};
use stormbreak_measure::line::{self, AttemptOutcome, micros};
use stormbreak_scenario::nanos;
use stormbreak_service::client::deepest_cause;
use stormbreak_service::{descriptors, wire};
use tokio::time::{Instant, sleep};

use crate::lane::Lane;
use crate::patience::Patience;
use crate::sockets::Socket;

/// Of a longer answer, the rest is left unread.
const MAX_BODY_BYTES: usize = 16 << 20;
const SHORTAGE_PAUSE: Duration = Duration::from_millis(10);
/// Ends the wait for a descriptor, after 30 s, when no timeout does.
const SHORTAGE_PAUSES: u32 = 3000;

/// What has happened so far in one call. As its middleware, it numbers, times and logs each attempt.
#[derive(Debug)]
pub(crate) struct Trace {
    pub(crate) id: String,
    lane: Arc<Lane>,
    hop: u32,
    progress: Mutex<Progress>,
}

/// The state of a call after its latest attempt.
#[derive(Debug, Default)]
pub(crate) struct Progress {
    pub(crate) attempts: u32,
    /// That of the attempt that succeeded, or else of the last to end.
    pub(crate) last: Option<Ending>,
    /// Whether any attempt was lost to a shortage of sockets.
    pub(crate) starved: bool,
    /// Whether the call is being dropped, through no fault of its attempts.
    pub(crate) is_cancelled: bool,
    pub(crate) patience: Patience,
    /// Whether an attempt has got a failure that ends the call, and none has begun since.
    is_hopeless: bool,
    in_flight: u32,
    /// Since when none has been in flight.
    idle_since: Option<Instant>,
    first_socket: Socket,
}

impl Progress {
    /// Whether an attempt that ends now has lost.
    fn has_lost(&self, is_answered: bool) -> bool {
        self.is_cancelled
            || (self.is_hopeless && !is_answered)
            || (self.last.as_ref()).is_some_and(|last| last.outcome == AttemptOutcome::Success)
    }
}

impl Trace {
    pub(crate) fn new(lane: Arc<Lane>, hop: u32) -> Arc<Self> {
        Arc::new(Self {
            id: lane.caller.new_call_id(),
            lane,
            hop,
            progress: Mutex::default(),
        })
    }

    pub(crate) fn progress(&self) -> MutexGuard<'_, Progress> {
        self.progress.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Waits before any timeout has started to run.
    pub(crate) async fn wait_for_first_socket(&self) {
        let sockets = &self.lane.target_of(self.hop).sockets;
        let mut socket = sockets.try_take();
        if socket.is_none() {
            self.lane.caller.note_shortage();
            socket = sockets.for_new_call().await;
        }
        self.progress().first_socket = socket;
    }

    pub(crate) fn finish(&self) -> Progress {
        std::mem::take(&mut self.progress())
    }

    fn begin_attempt(&self) -> Attempt<'_> {
        let started = Instant::now();
        let mut progress = self.progress();
        if let Some(ended) = progress.idle_since.take() {
            let line = line::Wait {
                lane: Cow::Borrowed(self.lane.name()),
                call: Cow::Borrowed(&self.id),
                attempt: progress.attempts,
                wait_us: micros(started - ended),
            };
            self.lane.log_on(self.hop, ended, line);
        }
        progress.attempts = progress.attempts.saturating_add(1);
        progress.in_flight += 1;
        progress.is_hopeless = false;
        self.lane.tally.attempt_started(progress.attempts);
        Attempt {
            trace: self,
            number: progress.attempts,
            started,
            patience: progress.patience,
            socket: progress.first_socket.take(),
            waited_for_socket: false,
            ending: None,
        }
    }
}

/// One attempt. It is written down when dropped, since that is all that a timeout, or the answer to
/// another, does to it.
struct Attempt<'a> {
    trace: &'a Trace,
    number: u32,
    started: Instant,
    patience: Patience,
    socket: Socket,
    waited_for_socket: bool,
    ending: Option<Ending>,
}

/// How an attempt ended.
#[derive(Debug)]
pub(crate) struct Ending {
    pub(crate) outcome: AttemptOutcome,
    pub(crate) status: Option<u16>,
    pub(crate) error: Option<String>,
}

impl Ending {
    /// `None` for a timeout, which ends an attempt as dropping it does.
    fn of(result: &reqwest_middleware::Result<Response>) -> Option<Self> {
        Some(match result {
            Ok(response) => Self::answered(response),
            Err(error) if error.is_timeout() => return None,
            Err(error) if descriptors::is_shortage(error) => {
                Self::unanswered(AttemptOutcome::Local, describe(error))
            }
            Err(error) => Self::unanswered(AttemptOutcome::Connection, describe(error)),
        })
    }

    fn answered(response: &Response) -> Self {
        let status = response.status();
        let failed = status.is_client_error() || status.is_server_error();
        Self {
            outcome: match (failed, response.headers().contains_key(wire::QUEUE_FULL)) {
                (false, _) => AttemptOutcome::Success,
                (true, false) => AttemptOutcome::Failure,
                (true, true) => AttemptOutcome::QueueFull,
            },
            status: Some(status.as_u16()),
            error: failed.then(|| status.to_string()),
        }
    }

    fn unanswered(outcome: AttemptOutcome, error: String) -> Self {
        Self {
            outcome,
            status: None,
            error: Some(error),
        }
    }

    fn cancelled() -> Self {
        Self {
            outcome: AttemptOutcome::Cancelled,
            status: None,
            error: None,
        }
    }

    fn cut_off(agent: &str, waited_for_socket: bool) -> Self {
        if waited_for_socket {
            let error = format!("{agent} was short of file descriptors");
            Self::unanswered(AttemptOutcome::Local, error)
        } else {
            Self::unanswered(AttemptOutcome::TimedOut, "timed out".to_owned())
        }
    }
}

fn describe(error: &reqwest_middleware::Error) -> String {
    let cause = deepest_cause(error);
    match error.url().filter(|_| error.is_connect()) {
        Some(url) => format!(
            "cannot reach {}: {cause}",
            url.origin().ascii_serialization()
        ),
        None => cause,
    }
}

impl Drop for Attempt<'_> {
    fn drop(&mut self) {
        let Trace { lane, hop, .. } = self.trace;
        let ended = Instant::now();
        let latency = ended - self.started;
        let has_lost = self.trace.progress().has_lost(self.ending.is_some());
        let ending = match self.ending.take() {
            _ if has_lost => Ending::cancelled(),
            Some(ending) => ending,
            None => Ending::cut_off(lane.caller.agent, self.waited_for_socket),
        };

        let line = line::Attempt {
            lane: Cow::Borrowed(lane.name()),
            client: Cow::Borrowed(lane.client_of(*hop)),
            call: Cow::Borrowed(&self.trace.id),
            attempt: self.number,
            latency_us: micros(latency),
            outcome: ending.outcome,
            status: ending.status,
        };
        lane.log_on(*hop, ended, line);
        lane.meters.attempt_ended(self.number, ending.outcome);
        if ending.outcome != AttemptOutcome::Local {
            lane.steering().record(Event::AttemptEnded {
                at: lane.time(ended).as_nanos(),
                hop: *hop,
                attempt: self.number,
                latency: nanos(latency),
                outcome: ending.outcome.into(),
            });
        }

        let mut progress = self.trace.progress();
        progress.in_flight = progress.in_flight.saturating_sub(1);
        progress.idle_since = (progress.in_flight == 0).then_some(ended);
        progress.starved |= ending.outcome == AttemptOutcome::Local;
        if !has_lost {
            progress.last = Some(ending);
        }
    }
}

#[async_trait::async_trait]
impl Middleware for Trace {
    async fn handle(
        &self,
        mut request: Request,
        extensions: &mut Extensions,
        next: Next<'_>,
    ) -> reqwest_middleware::Result<Response> {
        let (caller, sockets) = (&self.lane.caller, &self.lane.target_of(self.hop).sockets);
        let mut attempt = self.begin_attempt();
        request
            .headers_mut()
            .insert(wire::ATTEMPT, attempt.number.into());
        if let Some(millis) = attempt.patience.millis() {
            request.headers_mut().insert(wire::PATIENCE, millis.into());
        }
        attempt.socket = attempt.socket.take().or_else(|| sockets.try_take());
        if attempt.socket.is_none() {
            attempt.waited_for_socket = true;
            caller.note_shortage();
            attempt.socket = sockets.for_retry().await;
        }

        // The count of sockets cannot see the pool's spare ones, so the kernel may still refuse.
        // Nothing was sent then, and asking again is no further attempt.
        let mut pauses = 0..SHORTAGE_PAUSES;
        let result = loop {
            let spare = request.try_clone();
            match (next.clone().run(request, extensions).await, spare) {
                (Ok(response), _) => break read_whole(response).await,
                (Err(error), Some(spare))
                    if descriptors::is_shortage(&error) && pauses.next().is_some() =>
                {
                    attempt.waited_for_socket = true;
                    caller.note_shortage();
                    sleep(SHORTAGE_PAUSE).await;
                    request = spare;
                }
                (Err(error), _) => break Err(error),
            }
        };
        attempt.ending = Ending::of(&result);
        if result.as_ref().is_ok_and(|it| is_permanent(it.status())) {
            self.progress().is_hopeless = true;
        }
        result
    }
}

/// Reads the body within the attempt, so that half of one is a failure and the connection can be
/// used again.
async fn read_whole(mut response: Response) -> reqwest_middleware::Result<Response> {
    let mut read = 0;
    while read < MAX_BODY_BYTES
        && let Some(chunk) = response.chunk().await?
    {
        read += chunk.len();
    }
    Ok(response)
}
