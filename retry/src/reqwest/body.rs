//! Putting a body of ours around that of a reqwest response.

use std::pin::Pin;

use bytes::Bytes;
use http::Extensions;
use reqwest::{Body, Request, Response, ResponseBuilderExt};
use reqwest_middleware::{Middleware, Next, Result};

use crate::error::BoxError;
use crate::http::IdleTimeout;
use crate::http::buffered::BufferedBody;
use crate::http::read_ahead::ReadAhead;

pub(super) type Handling<'a> = Pin<Box<dyn Future<Output = Result<Response>> + Send + 'a>>;

impl Middleware for IdleTimeout {
    fn handle<'s: 'f, 'e: 'f, 'n: 'f, 'f>(
        &'s self,
        request: Request,
        extensions: &'e mut Extensions,
        next: Next<'n>,
    ) -> Handling<'f> {
        Box::pin(async move {
            let response = open(next.run(request, extensions).await?);
            Ok(close(response.map(|body| self.watch(body))))
        })
    }
}

pub(super) async fn read_ahead(
    sending: impl Future<Output = Result<Response>>,
    ahead: ReadAhead,
) -> Result<Response> {
    let mut response = open(sending.await?).map(BufferedBody::new);
    ahead.read(&mut response).await?;
    Ok(close(response))
}

pub(super) fn open(response: Response) -> http::Response<Body> {
    // A response's URL survives the round trip through `http` only as this extension.
    let mut with_url = http::Response::builder().url(response.url().clone());
    let url = with_url.extensions_mut().map(std::mem::take);
    let mut response = http::Response::from(response);
    response.extensions_mut().extend(url.unwrap_or_default());
    response
}

pub(super) fn close<B>(response: http::Response<B>) -> Response
where
    B: http_body::Body<Data = Bytes, Error: Into<BoxError>> + Send + Sync + 'static,
{
    response.map(Body::wrap).into()
}
