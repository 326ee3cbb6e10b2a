//! Who may start load, and who may change settings.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::MethodRouter;
use subtle::ConstantTimeEq;

use crate::ApiError;

/// The checks in front of an agent's routes.
#[derive(Clone, Default)]
pub struct Guard {
    token: Option<Arc<str>>,
    allowed_hosts: Arc<[String]>,
}

impl std::fmt::Debug for Guard {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Guard").finish_non_exhaustive()
    }
}

impl Guard {
    /// With a `token`, changing settings needs it. An empty one is none, because that is what
    /// Compose makes of a variable that is not set. Browsers may use `allowed_hosts`, beside
    /// `localhost` and IP addresses.
    pub fn new(token: Option<&str>, allowed_hosts: &[String]) -> Self {
        Self {
            token: token
                .map(str::trim)
                .filter(|t| !t.is_empty())
                .map(Arc::from),
            allowed_hosts: allowed_hosts.into(),
        }
    }

    /// Whether changing settings needs a token.
    pub(crate) fn has_token(&self) -> bool {
        self.token.is_some()
    }

    /// Guards routes that start load: a page on another origin cannot use them.
    pub fn load<S: Clone + Send + Sync + 'static>(&self, to: MethodRouter<S>) -> MethodRouter<S> {
        to.route_layer(from_fn_with_state(self.clone(), own_origin_only))
    }

    /// Guards routes that change settings: as [`load`](Self::load), and they need the token.
    pub fn admin<S: Clone + Send + Sync + 'static>(&self, to: MethodRouter<S>) -> MethodRouter<S> {
        self.load(to.route_layer(from_fn_with_state(self.clone(), token_holders_only)))
    }

    fn admits_token(&self, headers: &HeaderMap) -> bool {
        let Some(token) = &self.token else {
            return true;
        };
        text(headers, "authorization")
            .and_then(|value| value.split_once(' '))
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
            .is_some_and(|(_, given)| given.trim().as_bytes().ct_eq(token.as_bytes()).into())
    }

    fn check_origin(&self, headers: &HeaderMap) -> Result<(), &'static str> {
        const FOREIGN: &str = "a page on another origin may not start load or change settings";
        let host = text(headers, "host").unwrap_or_default();
        let site = text(headers, "sec-fetch-site");
        let page = text(headers, "origin").or_else(|| text(headers, "referer"));
        if site.is_some_and(|site| !matches!(site, "same-origin" | "none")) {
            return Err(FOREIGN);
        }
        // `Sec-Fetch-Site: same-origin` is the better witness: a proxy may have rewritten `Host`.
        match (site, page) {
            (None, Some(page)) if !is_on_host(page, host) => return Err(FOREIGN),
            // Over plain HTTP beyond localhost, another site's <img> can arrive with none of these.
            (None, None) if is_browser(headers) => {
                return Err("a browser may do this only from the agent's own page");
            }
            (None, None) => return Ok(()),
            _ => {}
        }
        // Another site can make its own name resolve to this machine, and so be "same-origin".
        if !self.admits_host(host) {
            return Err(
                "a browser must reach the agent as localhost, by IP address, or by a \
                        name given to --allow-host",
            );
        }
        Ok(())
    }

    fn admits_host(&self, host: &str) -> bool {
        let Ok(authority) = host.parse::<Authority>() else {
            return false;
        };
        let name = authority.host().to_ascii_lowercase();
        name == "localhost"
            || name.ends_with(".localhost")
            || name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
            || (self.allowed_hosts.iter()).any(|allowed| allowed.eq_ignore_ascii_case(&name))
    }
}

/// A header that is present but not text reads as empty, which matches nothing.
fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    let value = headers.get(name)?;
    Some(std::str::from_utf8(value.as_bytes()).unwrap_or_default())
}

fn is_on_host(url: &str, host: &str) -> bool {
    url.split_once("://")
        .and_then(|(_, rest)| rest.split('/').next())
        .is_some_and(|authority| authority.eq_ignore_ascii_case(host))
}

/// PowerShell also calls itself Mozilla, but it states no language.
fn is_browser(headers: &HeaderMap) -> bool {
    text(headers, "user-agent").is_some_and(|agent| agent.starts_with("Mozilla/"))
        && headers.contains_key(header::ACCEPT_LANGUAGE)
}

async fn own_origin_only(State(guard): State<Guard>, request: Request, next: Next) -> Response {
    match guard.check_origin(request.headers()) {
        Ok(()) => next.run(request).await,
        Err(why) => ApiError::new(StatusCode::FORBIDDEN, why).into_response(),
    }
}

async fn token_holders_only(State(guard): State<Guard>, request: Request, next: Next) -> Response {
    if guard.admits_token(request.headers()) {
        return next.run(request).await;
    }
    let challenge = [(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))];
    let message = "Authorization: takes `Bearer ` followed by this agent's ADMIN_TOKEN";
    (challenge, ApiError::new(StatusCode::UNAUTHORIZED, message)).into_response()
}

#[cfg(test)]
mod tests {
    use super::*;

    const BROWSER: &str = "user-agent: Mozilla/5.0|accept-language: en";

    fn headers(lines: &str) -> HeaderMap {
        let pairs = lines.split('|').map(|line| line.split_once(": ").unwrap());
        pairs
            .map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()))
            .collect()
    }

    fn admits(host: &str, rest: &str) -> bool {
        let guard = Guard::new(None, &["demo.test".to_owned()]);
        let request = headers(&format!("host: {host}|{rest}"));
        guard.check_origin(&request).is_ok()
    }

    #[test]
    fn programs_and_the_agents_own_page_are_admitted() {
        assert!(admits("agent_a:8000", "user-agent: curl/8"));
        assert!(admits(
            "localhost:8000",
            "user-agent: Mozilla/5.0 PowerShell"
        ));
        assert!(admits("localhost:8000", "sec-fetch-site: none"));
        assert!(admits("[::1]:8000", "sec-fetch-site: same-origin"));
        assert!(admits("192.0.2.1:8000", "origin: http://192.0.2.1:8000"));
        assert!(admits("demo.test", "referer: http://demo.test/"));
    }

    #[test]
    fn other_origins_are_refused() {
        for rest in [
            "sec-fetch-site: cross-site",
            "sec-fetch-site: same-site",
            "origin: null",
            "origin: http://localhost:3000",
            "origin: http://localhost:8000.other.test",
            "referer: http://other.test/localhost:8000",
            BROWSER,
        ] {
            assert!(!admits("localhost:8000", rest), "{rest}");
        }
    }

    #[test]
    fn a_foreign_name_for_this_machine_is_refused() {
        assert!(!admits("other.test:8000", "origin: http://other.test:8000"));
        assert!(!admits("other.test:8000", "sec-fetch-site: same-origin"));
    }

    #[test]
    fn only_the_whole_token_is_admitted() {
        let guard = Guard::new(Some("s3cret"), &[]);
        assert!(guard.admits_token(&headers("authorization: bearer s3cret")));
        for wrong in ["Bearer s3cre", "Bearer s3cret2", "Basic s3cret", "s3cret"] {
            assert!(!guard.admits_token(&headers(&format!("authorization: {wrong}"))));
        }
        assert!(!Guard::new(Some(""), &[]).has_token());
    }
}
