//! Both HTTP adapters behind one face.

use std::convert::Infallible;
use std::error::Error;

use bytes::Bytes;
use futures_util::stream;
use http::{Method, Request};
use http_body::Frame;
use http_body_util::{BodyExt, Either, Full, StreamBody};
use hyper_util::client::legacy;
use hyper_util::rt::TokioExecutor;
use stormbreak::http::{Outcome, Retry};
use stormbreak::{Overrides, Settings, StopReason};
use tower::util::{BoxCloneSyncService, MapResponse};
use tower::{BoxError, Layer, ServiceExt};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Via {
    Reqwest,
    Tower,
}

type Chunks = StreamBody<stream::Iter<std::vec::IntoIter<Result<Frame<Bytes>, Infallible>>>>;
type Payload = Either<Full<Bytes>, Chunks>;

#[derive(Clone)]
pub(crate) enum Client {
    Reqwest(stormbreak::reqwest::Client),
    Tower(BoxCloneSyncService<Request<Payload>, http::Response<reqwest::Body>, stormbreak::Error>),
}

/// reqwest with no proxy, so that only loopback matters.
pub(crate) fn builder() -> reqwest::ClientBuilder {
    reqwest::Client::builder().no_proxy()
}

impl Via {
    pub(crate) fn client(self, settings: Settings) -> Client {
        self.with(settings.build().unwrap())
    }

    pub(crate) fn with(self, retry: impl Into<Retry>) -> Client {
        self.stacked(retry.into(), None, false)
    }

    /// `inner` is a second adapter below the first.
    pub(crate) fn stacked(self, outer: Retry, inner: Option<Retry>, http2: bool) -> Client {
        if self == Self::Reqwest {
            let builder = if http2 {
                builder().http2_prior_knowledge()
            } else {
                builder()
            };
            let client = stormbreak::reqwest::client_from(builder, outer).unwrap();
            let client = reqwest_middleware::ClientBuilder::from_client(client);
            return Client::Reqwest(
                inner
                    .into_iter()
                    .fold(client, |all, one| all.with(one))
                    .build(),
            );
        }
        let mut hyper = legacy::Client::builder(TokioExecutor::new());
        let hyper = hyper.http2_only(http2).build_http();
        Client::Tower(match inner {
            Some(inner) => {
                BoxCloneSyncService::new(MapResponse::new(outer.layer(inner.layer(hyper)), erase))
            }
            None => BoxCloneSyncService::new(MapResponse::new(outer.layer(hyper), erase)),
        })
    }
}

fn erase<B>(response: http::Response<B>) -> http::Response<reqwest::Body>
where
    B: http_body::Body<Data = Bytes, Error: Into<BoxError>> + Send + Sync + 'static,
{
    response.map(reqwest::Body::wrap)
}

pub(crate) struct Call {
    client: Client,
    head: http::request::Builder,
    body: Result<Bytes, Chunks>,
    overrides: Overrides,
}

impl Client {
    pub(crate) fn request(&self, method: Method, url: &str) -> Call {
        Call {
            client: self.clone(),
            head: Request::builder().method(method).uri(url),
            body: Ok(Bytes::new()),
            overrides: Overrides::new(),
        }
    }

    pub(crate) async fn get(&self, url: &str) -> Answer {
        self.request(Method::GET, url).send().await
    }
}

impl Call {
    pub(crate) fn header(mut self, name: &str, value: &str) -> Self {
        self.head = self.head.header(name, value);
        self
    }

    pub(crate) fn body(mut self, body: impl Into<Bytes>) -> Self {
        self.body = Ok(body.into());
        self
    }

    pub(crate) fn stream(mut self, chunks: &[&'static str]) -> Self {
        let frames = chunks.iter().map(|&chunk| Ok(Frame::data(chunk.into())));
        self.body = Err(StreamBody::new(stream::iter(frames.collect::<Vec<_>>())));
        self
    }

    pub(crate) fn with(mut self, overrides: Overrides) -> Self {
        self.overrides = overrides;
        self
    }

    pub(crate) async fn send(self) -> Answer {
        match self.client {
            Client::Reqwest(client) => {
                let (head, ()) = self.head.body(()).unwrap().into_parts();
                let mut request = client.request(head.method, head.uri.to_string());
                request = match self.body {
                    Ok(bytes) if bytes.is_empty() => request,
                    body => request.body(body.map_or_else(reqwest::Body::wrap, Into::into)),
                };
                let request = request.headers(head.headers);
                let result = request.with_extension(self.overrides).send().await;
                Answer {
                    outcome: stormbreak::reqwest::outcome(&result),
                    timed_out: result.as_ref().is_err_and(|error| error.is_timeout()),
                    result: result.map(Into::into).map_err(Into::into),
                }
            }
            Client::Tower(service) => {
                let body = self
                    .body
                    .map(Full::new)
                    .map_or_else(Either::Right, Either::Left);
                let request = self.head.extension(self.overrides).body(body).unwrap();
                let result = service.oneshot(request).await;
                Answer {
                    outcome: result
                        .as_ref()
                        .map_or_else(Outcome::from, |ok| Outcome::of(ok.extensions())),
                    timed_out: result.as_ref().is_err_and(|error| error.is_timeout()),
                    result: result.map_err(Into::into),
                }
            }
        }
    }
}

#[derive(Debug)]
pub(crate) struct Answer {
    outcome: Outcome,
    pub(crate) timed_out: bool,
    pub(crate) result: Result<http::Response<reqwest::Body>, BoxError>,
}

impl Answer {
    /// The status if there was a response, the attempts, and the stop reason.
    pub(crate) fn summary(&self) -> (Option<u16>, u32, Option<StopReason>) {
        let status = self.result.as_ref().ok().map(|ok| ok.status().as_u16());
        (status, self.outcome.attempts(), self.outcome.stop_reason())
    }

    pub(crate) async fn text(self) -> Result<String, BoxError> {
        let bytes = self.result?.into_body().collect().await?.to_bytes();
        Ok(String::from_utf8(bytes.to_vec())?)
    }

    /// The first error of this type in the chain of sources.
    pub(crate) fn cause<E: Error + 'static>(&self) -> Option<&E> {
        let error: &(dyn Error + 'static) = &**self.result.as_ref().err()?;
        let ours = stormbreak::Error::find(error).map_or(error, |ours| ours);
        std::iter::successors(Some(ours), |&link| link.source())
            .find_map(|link| link.downcast_ref())
    }
}
