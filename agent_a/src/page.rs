//! The live page's files.

use axum::Router;
use axum::http::header;
use axum::routing::get;

/// The page can reach nothing but this agent, and no other site can frame it to borrow a click.
const POLICY: &str = "default-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; \
                      frame-ancestors 'none'";

macro_rules! asset {
    ($name:literal, $kind:literal) => {
        (
            concat!("/page/", $name),
            $kind,
            include_str!(concat!("../page/", $name)),
        )
    };
}

const FILES: [(&str, &str, &str); 10] = [
    ("/", "text/html", include_str!("../page/index.html")),
    asset!("page.css", "text/css"),
    asset!("api.js", "text/javascript"),
    asset!("chart.js", "text/javascript"),
    asset!("dom.js", "text/javascript"),
    asset!("graph.js", "text/javascript"),
    asset!("history.js", "text/javascript"),
    asset!("lane.js", "text/javascript"),
    asset!("main.js", "text/javascript"),
    asset!("service.js", "text/javascript"),
];

pub(crate) fn router() -> Router {
    let add = |router: Router, (path, kind, text): (&str, &str, &'static str)| {
        let headers = [
            (header::CONTENT_TYPE, format!("{kind}; charset=utf-8")),
            (header::CONTENT_SECURITY_POLICY, POLICY.to_owned()),
            (header::CACHE_CONTROL, "no-cache".to_owned()),
        ];
        router.route(path, get(async move || (headers, text)))
    };
    FILES.into_iter().fold(Router::new(), add)
}
