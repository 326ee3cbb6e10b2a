//! [`Retry`] as a reqwest middleware.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Mutex;
use std::task::Poll;

use http::Extensions;
use reqwest::{Body, Request, Response, Url};
use reqwest_middleware::{Error, Middleware, Next, Result};

use super::body::{self, Handling, read_ahead};
use super::scope::Scope;
use super::{BodyFactory, errors};
use crate::Verdict;
use crate::driver::adapter::{Adapter, Sending};
use crate::driver::progress::Failure;
use crate::driver::retrying::Retrying;
use crate::http::buffered::BufferedBody;
use crate::http::classify::{self, Head};
use crate::http::judge::{Facts, Redirects, Running};
use crate::http::replay::Recording;
use crate::http::shelf::Shelf;
use crate::http::{Outcome, Reply, Retry, exchange};
use crate::observe::Status;
use crate::sync::lock;

// Written as `async_trait` would expand it, which saves the future a second copy of the request.
impl Middleware for Retry {
    fn handle<'s: 'f, 'e: 'f, 'n: 'f, 'f>(
        &'s self,
        mut request: Request,
        extensions: &'e mut Extensions,
        next: Next<'n>,
    ) -> Handling<'f> {
        if Scope::new(extensions).is_entered() {
            return next.run(request, extensions);
        }
        let policy = self.policy_for(request.url().authority());
        let route = (request.method(), request.url().path());
        let options = exchange::options(&policy, route, None, extensions.get());
        let sender = Mutex::new(Sender {
            retry: self,
            stream: Stream::take(&mut request, extensions, self),
            request,
            for_hedges: policy.shared.hedge.is_on().then(|| extensions.clone()),
            extensions,
            next,
            redirected: false,
            is_won: false,
            running: Running::default(),
        });
        Box::pin(async move {
            let mut call = pin!(Retrying::new(&*policy, options));
            let mut adapter = Caller {
                sender: &sender,
                shelf: Shelf::EMPTY,
                is_plain: self.classifier.is_none() && !policy.shared.hedge.is_on(),
            };
            poll_fn(|cx| {
                let send = |_: &mut _, attempt| send(&sender, attempt);
                match call.as_mut().poll(&mut adapter, send, cx) {
                    Poll::Ready(Ok(mut response)) => {
                        Outcome::attach(&call.progress, response.extensions_mut());
                        Poll::Ready(Ok(response))
                    }
                    Poll::Ready(Err(error)) => Poll::Ready(Err(errors::finish(error))),
                    Poll::Pending => {
                        adapter.shelf.read(cx);
                        Poll::Pending
                    }
                }
            })
            .await
        })
    }
}

/// The retry loop and the attempt's future both need this, so they share it through a mutex. Only
/// the call's own poll and drop take it, so no waker can meet it locked.
struct Sender<'a> {
    retry: &'a Retry,
    /// What the next attempt will send.
    request: Request,
    stream: Option<Stream>,
    extensions: &'a mut Extensions,
    /// The extensions as they came, since the lead has them on loan when a hedge is sent.
    for_hedges: Option<Extensions>,
    /// Whether an attempt has succeeded, so that the extensions are to stay as it left them.
    is_won: bool,
    next: Next<'a>,
    /// Whether the last attempt followed a redirect.
    redirected: bool,
    running: Running,
}

/// The call's extensions, which the middleware below borrows until an attempt ends or is dropped.
struct Loan<'a, 's> {
    extensions: Extensions,
    scope: Scope,
    sender: &'a Mutex<Sender<'s>>,
}

impl Drop for Loan<'_, '_> {
    #[inline]
    fn drop(&mut self) {
        if !self.extensions.is_empty() || self.scope.redirected {
            let mut sender = lock(self.sender);
            if !sender.is_won {
                std::mem::swap(sender.extensions, &mut self.extensions);
            }
            sender.redirected = self.scope.redirected;
        }
    }
}

async fn send(sender: &Mutex<Sender<'_>>, attempt: Sending) -> Result<Response> {
    let mut loan = Loan {
        extensions: Extensions::new(),
        scope: Scope::default(),
        sender,
    };
    let Loan {
        extensions, scope, ..
    } = &mut loan;
    *scope = Scope::new(extensions);
    let (mut sending, ahead) = {
        let mut sender = lock(sender);
        sender.redirected = false;
        sender.running.start(attempt);
        match &sender.for_hedges {
            Some(original) if attempt.is_hedge => extensions.clone_from(original),
            _ => std::mem::swap(sender.extensions, extensions),
        }
        let (retry, next) = (sender.retry, sender.next.clone());
        let mut request = sender.take_request();
        retry.announce(request.headers_mut(), attempt);
        match &sender.stream {
            Some(Stream::Recorded(tape)) => *request.body_mut() = Some(Body::wrap(tape.body())),
            Some(Stream::Made(factory)) => *request.body_mut() = Some((factory.0)()),
            None => {}
        }
        drop(sender);
        let _entered = scope.enter();
        (next.run(request, extensions), retry.read_ahead)
    };
    let sending = poll_fn(move |cx| {
        let _entered = scope.enter();
        sending.as_mut().poll(cx)
    });
    if ahead.is_on() {
        // Boxed, so that calls which do not read ahead do not carry its state.
        Box::pin(read_ahead(sending, ahead)).await
    } else {
        sending.await
    }
}

/// Where a body that cannot be cloned comes from.
enum Stream {
    Recorded(Recording),
    Made(BodyFactory),
}

impl Stream {
    fn recording(&self) -> Option<&Recording> {
        match self {
            Self::Recorded(recording) => Some(recording),
            Self::Made(_) => None,
        }
    }

    #[inline]
    fn take(request: &mut Request, extensions: &Extensions, retry: &Retry) -> Option<Self> {
        let body = request.body_mut();
        if let Some(factory) = extensions.get::<BodyFactory>() {
            *body = None;
            return Some(Self::Made(factory.clone()));
        }
        let stream = body.take_if(|body| body.as_bytes().is_none())?;
        let limit = retry.replay_limit.unwrap_or(0);
        Some(Self::Recorded(Recording::new(stream, limit)))
    }
}

impl Sender<'_> {
    /// The request to send now. Its like stays for a retry.
    #[inline]
    fn take_request(&mut self) -> Request {
        // `try_clone` makes three needless allocations, but nothing else can share a body's bytes.
        if let Some(copy) = self.request.body().and_then(|_| self.request.try_clone()) {
            return copy;
        }
        let copy = Request::new(self.request.method().clone(), self.request.url().clone());
        let request = std::mem::replace(&mut self.request, copy);
        if !request.headers().is_empty() {
            self.request.headers_mut().clone_from(request.headers());
        }
        *self.request.version_mut() = request.version();
        if let Some(&timeout) = request.timeout() {
            *self.request.timeout_mut() = Some(timeout);
        }
        request
    }
}

/// Whether a response came from somewhere else, which shows a redirect on any client.
fn is_elsewhere(asked: &Url, answered: &Url) -> bool {
    asked.origin() != answered.origin()
        || (asked.path(), asked.query()) != (answered.path(), answered.query())
}

/// The retry loop's side of a call.
struct Caller<'a, 's> {
    sender: &'a Mutex<Sender<'s>>,
    shelf: Shelf<Body>,
    /// With no classifier and no hedges, a success needs nothing from under the lock.
    is_plain: bool,
}

impl<P> Adapter<P, Response, Error> for Caller<'_, '_> {
    type Error = Error;

    #[inline(always)]
    fn judge(&mut self, _: &P, result: &mut Option<Result<Response>>) -> (Verdict, Status) {
        let result = &*result.get_or_insert_with(|| Err(Error::middleware(exchange::cut_off())));
        let (answer, usual, unsent) = match result {
            Ok(response) => {
                let head = Head {
                    status: response.status(),
                    headers: response.headers(),
                    extensions: response.extensions(),
                };
                (Ok(head), classify::of_status(head.status), false)
            }
            Err(error) => {
                let (fault, unsent) = errors::diagnose(error);
                (Err(errors::inner(error)), classify::of_fault(fault), unsent)
            }
        };
        let http = answer.as_ref().ok().map(|head| head.status.as_u16());
        if self.is_plain && usual.is_success() {
            return (Verdict::success(), Status { http, grpc: None });
        }
        let sender = &mut *lock(self.sender);
        let (request, running) = (&sender.request, &mut sender.running);
        let reply = Reply {
            method: request.method(),
            path: request.url().path(),
            result: answer,
        };
        let verdict = sender.retry.judge(&reply, usual, || {
            let recording = sender.stream.as_ref().and_then(Stream::recording);
            let moved = |response: &Response| is_elsewhere(request.url(), response.url());
            Facts {
                headers: request.headers(),
                idempotent: exchange::idempotent(sender.extensions)
                    .unwrap_or_else(|| classify::is_idempotent(reply.method, request.headers())),
                resendable: recording.is_none_or(Recording::is_whole),
                unsent,
                redirects: if sender.redirected || result.as_ref().is_ok_and(moved) {
                    Redirects::Followed
                } else {
                    Redirects::Unseen
                },
                running,
            }
        });
        sender.is_won = verdict.is_success();
        (verdict, Status { http, grpc: None })
    }

    fn can_hedge(&mut self) -> bool {
        let sender = lock(self.sender);
        let is_safe = |it| exchange::may_run_twice_at_once(sender.request.method(), it);
        let recording = sender.stream.as_ref().and_then(Stream::recording);
        sender.for_hedges.as_ref().is_some_and(is_safe)
            && recording.is_none_or(Recording::is_complete)
    }

    fn may_be_echo(&mut self, status: Status) -> bool {
        classify::may_follow_a_write(lock(self.sender).request.method(), status.http)
    }

    fn shelve(&mut self, failure: &mut Failure<Response, Error>) {
        let buffered = |response| body::open(response).map(BufferedBody::new);
        self.shelf.put(failure.take_value().map(buffered));
    }

    fn unshelve(&mut self) -> Option<Response> {
        self.shelf.take().map(body::close)
    }

    fn keep(&self, error: Error, _: &mut Verdict) -> Error {
        error
    }

    fn rewind(&mut self, failure: &mut Failure<Response, Error>) -> bool {
        // Rewinding wakes the last attempt's reader, so it must not happen under the lock.
        let recording = lock(self.sender)
            .stream
            .as_ref()
            .and_then(Stream::recording)
            .cloned();
        exchange::rewind(recording.as_ref(), failure, Error::middleware)
    }
}
