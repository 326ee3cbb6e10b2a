//! A layer for any service whose requests can be cloned.

use std::borrow::Borrow;
use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use pin_project_lite::pin_project;
use tower_layer::Layer;
use tower_service::Service;

use super::ready::Handle;
use super::stacking;
use crate::call::CallOptions;
use crate::driver::adapter::Adapter;
use crate::driver::retrying::Retrying;
use crate::error::BoxError;
use crate::observe::Status;
use crate::{Error, Overrides, Policy, Verdict};

type Classifier<T, E> = dyn Fn(&Result<T, E>) -> Verdict + Send + Sync;
type OverridesFor<R> = dyn Fn(&R) -> Overrides + Send + Sync;

/// Retries a service that takes `R` and gives `Result<T, E>`. The types are inferred.
///
/// It knows nothing of the protocol: every error is retried unless you narrow that. If two are
/// stacked, their attempts do not multiply. One that the service below calls on the side, under
/// another policy, keeps its own retries; see also [`independent`](Self::independent).
///
/// ```
/// use std::io;
/// use stormbreak::Policy;
/// use stormbreak::tower::RetryLayer;
/// use tower::{ServiceBuilder, ServiceExt};
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), stormbreak::Error> {
/// let retry = RetryLayer::new(Policy::default())
///     .when(|error: &io::Error| error.kind() != io::ErrorKind::NotFound);
/// let cache = ServiceBuilder::new()
///     .layer(retry)
///     .service_fn(|key: String| async move { io::Result::Ok(key.len()) });
/// assert_eq!(cache.oneshot("four".to_owned()).await?, 4);
/// # Ok(()) }
/// ```
#[must_use]
pub struct RetryLayer<R, T, E> {
    policy: Policy,
    classify: Option<Arc<Classifier<T, E>>>,
    overrides: Option<Arc<OverridesFor<R>>>,
    is_independent: bool,
}

impl<R, T, E> RetryLayer<R, T, E> {
    /// Retries under `policy`, with one budget for all requests.
    pub fn new(policy: Policy) -> Self {
        Self {
            policy,
            classify: None,
            overrides: None,
            is_independent: false,
        }
    }

    /// Retries only the errors for which `retryable` is true.
    pub fn when(self, retryable: impl Fn(&E) -> bool + Send + Sync + 'static) -> Self {
        self.classify(move |result| Verdict::of(result, &retryable))
    }

    /// Judges each result with `classify`. If retrying stops on an `Ok`, that value is returned.
    pub fn classify(
        mut self,
        classify: impl Fn(&Result<T, E>) -> Verdict + Send + Sync + 'static,
    ) -> Self {
        self.classify = Some(Arc::new(classify));
        self
    }

    /// Keeps this layer's retries, timeouts and gate even below another one.
    ///
    /// A service that passes `poll_ready` on to a client of its own looks like a layer around that
    /// client. So if both have a `RetryLayer`, say this of the client's.
    pub fn independent(mut self) -> Self {
        self.is_independent = true;
        self
    }

    /// Gives each request limits of its own, or says that it must not be repeated.
    pub fn overrides(mut self, choose: impl Fn(&R) -> Overrides + Send + Sync + 'static) -> Self {
        self.overrides = Some(Arc::new(choose));
        self
    }
}

impl<S, R, T, E> Layer<S> for RetryLayer<R, T, E> {
    type Service = RetryService<S, R, T, E>;

    fn layer(&self, inner: S) -> Self::Service {
        RetryService {
            inner,
            layer: Arc::new(self.clone()),
            is_readied_from_above: false,
        }
    }
}

/// The service that a [`RetryLayer`] makes.
pub struct RetryService<S, R, T, E> {
    inner: S,
    layer: Arc<RetryLayer<R, T, E>>,
    is_readied_from_above: bool,
}

impl<S, R, T, E> Service<R> for RetryService<S, R, T, E>
where
    S: Service<R, Response = T, Error = E> + Clone,
    R: Clone,
    E: Into<BoxError>,
{
    type Response = T;
    type Error = Error;
    type Future = RetryFuture<S, R>;

    #[inline]
    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Error>> {
        self.is_readied_from_above = stacking::is_readied_from_above();
        stacking::readying(|| self.inner.poll_ready(cx)).map_err(Error::unready)
    }

    #[inline]
    fn call(&mut self, request: R) -> Self::Future {
        let mut service = Handle::take_ready(&mut self.inner);
        let is_nested = stacking::is_retried_above(&self.layer.policy, self.is_readied_from_above)
            && !self.layer.is_independent;
        RetryFuture {
            // Sent at once, so that a third layer sees the mark too.
            nested: is_nested.then(|| service.call(request.clone())),
            sender: Sender { service, request },
            call: Retrying::new(Shared(Arc::clone(&self.layer)), CallOptions::default()),
        }
    }
}

/// The layer as a handle to its policy, so that a call counts one reference and not two.
struct Shared<R, T, E>(Arc<RetryLayer<R, T, E>>);

impl<R, T, E> Clone for Shared<R, T, E> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<R, T, E> Borrow<Policy> for Shared<R, T, E> {
    #[inline]
    fn borrow(&self) -> &Policy {
        &self.0.policy
    }
}

pin_project! {
    /// A call through a [`RetryService`].
    #[must_use = "futures do nothing unless you `.await` or poll them"]
    pub struct RetryFuture<S, R>
    where
        S: Service<R>,
    {
        // The one attempt, if a layer above does the retrying. `call` then never starts.
        #[pin]
        nested: Option<S::Future>,
        #[pin]
        call: Retrying<Shared<R, S::Response, S::Error>, S::Future, BoxError>,
        sender: Sender<S, R>,
    }
}

impl<S, R> Future for RetryFuture<S, R>
where
    S: Service<R, Error: Into<BoxError>> + Clone,
    R: Clone,
{
    type Output = Result<S::Response, Error>;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        if let Some(future) = this.nested.as_pin_mut() {
            return future.poll(cx).map_err(Error::delegated);
        }
        let mut call = this.call;
        let progress = call.as_mut().progress();
        if let Some(choose) = &progress.call.handle().0.overrides
            && progress.call.is_new()
        {
            progress.apply(&choose(&this.sender.request));
        }
        let policy = stacking::address(&progress.call.handle().0.policy);
        let send = |sender: &mut Sender<S, R>, _| {
            stacking::calling(policy, || sender.service.call(sender.request.clone()))
        };
        call.poll(this.sender, send, cx).map_err(Error::boxed)
    }
}

struct Sender<S, R> {
    service: Handle<S>,
    request: R,
}

impl<S, R, T, E> Adapter<Shared<R, T, E>, T, E> for Sender<S, R>
where
    S: Service<R, Error = E> + Clone,
    E: Into<BoxError>,
{
    type Error = BoxError;

    #[inline]
    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), E>> {
        stacking::readying(|| self.service.poll_ready(cx))
    }

    fn release(&mut self) {
        self.service.release();
    }

    fn can_hedge(&mut self) -> bool {
        !self.service.is_broken()
    }

    #[inline]
    fn takes_any_value(&self, layer: &Shared<R, T, E>) -> bool {
        layer.0.classify.is_none()
    }

    #[inline]
    fn judge(
        &mut self,
        layer: &Shared<R, T, E>,
        result: &mut Option<Result<T, E>>,
    ) -> (Verdict, Status) {
        // Paired in each arm, since copying a verdict that was only just written stalls the processor.
        let with_no_status = |verdict| (verdict, Status::default());
        match (result, &layer.0.classify) {
            (Some(result), Some(classify)) => with_no_status(classify(result)),
            (Some(result), None) => with_no_status(Verdict::of(result, |_| true)),
            (None, _) => with_no_status(Verdict::timed_out()),
        }
    }

    fn keep(&self, error: E, verdict: &mut Verdict) -> BoxError {
        let error = error.into();
        verdict.repeatable &= !self.service.is_broken() && Error::find(&*error).is_none();
        error
    }
}

impl<R, T, E> Clone for RetryLayer<R, T, E> {
    fn clone(&self) -> Self {
        Self {
            policy: self.policy.clone(),
            classify: self.classify.clone(),
            overrides: self.overrides.clone(),
            is_independent: self.is_independent,
        }
    }
}

impl<S: Clone, R, T, E> Clone for RetryService<S, R, T, E> {
    fn clone(&self) -> Self {
        Self {
            inner: self.inner.clone(),
            layer: Arc::clone(&self.layer),
            is_readied_from_above: false,
        }
    }
}

impl<R, T, E> fmt::Debug for RetryLayer<R, T, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RetryLayer")
            .field("policy", &self.policy)
            .finish_non_exhaustive()
    }
}

impl<S: fmt::Debug, R, T, E> fmt::Debug for RetryService<S, R, T, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RetryService")
            .field("inner", &self.inner)
            .field("layer", &self.layer)
            .finish()
    }
}

impl<S: Service<R>, R> fmt::Debug for RetryFuture<S, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RetryFuture").finish_non_exhaustive()
    }
}
