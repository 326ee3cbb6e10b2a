//! Envoy's route and cluster.

use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};
use stormbreak::unstable::{BudgetRule, GateRule, Resolved};

use super::pick::Candidate;
use super::proxy::{Proxy, UNLIMITED, heaviest, note_headers};
use super::section::{Section, loose};
use super::{Reading, proto_duration};

const ROUTE_TIMEOUT: Duration = Duration::from_secs(15);
/// A cluster's limits on connections, on requests and on those that wait, unless they are set.
const USUAL_THRESHOLD: u32 = 1024;
const USUAL_MAX_RETRIES: u32 = 3;

/// The routes and clusters of a file, wherever in it they stand.
#[derive(Default)]
struct Found<'a> {
    routes: Vec<Route<'a>>,
    clusters: Vec<Section<'a>>,
    notes: Vec<String>,
}

struct Route<'a> {
    name: String,
    whole: Section<'a>,
    action: Section<'a>,
    /// Its virtual host, whose policies hold for a route that has none of its own.
    host: Section<'a>,
}

impl<'a> Found<'a> {
    fn of(documents: &'a [Value]) -> Self {
        let mut found = Self::default();
        documents
            .iter()
            .for_each(|it| found.walk(it, "", &Value::Null));
        found
    }

    /// `key` is what `value` stands under. The parser has bounded the depth.
    fn walk(&mut self, value: &'a Value, key: &str, mut host: &'a Value) {
        let entries = match value {
            Value::Array(items) => return items.iter().for_each(|it| self.walk(it, key, host)),
            Value::Object(entries) => entries,
            _ => return,
        };
        let here = Section::new(value, "");
        let has = |key| !here.get(key).is_null();
        if ["clusters", "cluster"].contains(&key) || has("circuit_breakers") {
            return self.clusters.push(Section::new(value, "cluster"));
        }
        if has("routes") {
            host = value;
        } else if here.get("route").is_object() || (has("retry_policy") && key.is_empty()) {
            let action = if has("route") {
                here.get("route")
            } else {
                value
            };
            let host = Section::new(host, "virtual_host");
            let matched = here.section("match");
            let path = ["prefix", "path", "path_separated_prefix"]
                .iter()
                .find_map(|it| matched.text(it));
            let own = here.text("name").or(path.filter(|it| it != "/"));
            let own = own.unwrap_or_else(|| (self.routes.len() + 1).to_string());
            let parts = host
                .text("name")
                .into_iter()
                .chain([own.trim_start_matches('/').to_owned()]);
            let (name, action) = (
                parts.collect::<Vec<_>>().join("/"),
                Section::new(action, "route"),
            );
            return self.routes.push(Route {
                name,
                whole: here,
                action,
                host,
            });
        }
        if key == "httpfilters" {
            self.notes
                .extend(here.text("name").and_then(|it| note_on_filter(&it)));
        }
        here.note_any(
            &[
                "request_timeout",
                "stream_idle_timeout",
                "static_layer",
                "rtds_layer",
            ],
            &mut self.notes,
        );
        entries
            .iter()
            .for_each(|(key, it)| self.walk(it, &loose(key), host));
    }

    fn read(
        &self,
        Route {
            whole,
            action,
            host,
            ..
        }: &Route<'a>,
    ) -> Result<Reading> {
        let mut notes = self.notes.clone();
        let own = action.section("retry_policy");
        let policy = if own.exists() {
            own
        } else {
            host.section("retry_policy")
        };
        let mut conditions = policy.words("retry_on");
        for status in conditions.extract_if(.., |it| it.parse::<u16>().is_ok()) {
            notes.push(format!(
                "Envoy ignores `{status}` in `retry_on`; a status goes in `retriable_status_codes`"
            ));
        }
        // The statuses count only where `retry_on` says so.
        let statuses = policy.words("retriable_status_codes");
        if conditions.iter().any(|it| it == "retriable-status-codes") {
            conditions.extend(statuses);
        }
        let (back_off, cluster) = (
            policy.section("retry_back_off"),
            self.cluster_of(action, &mut notes),
        );
        let thresholds = cluster.section("circuit_breakers").list("thresholds");
        let priority = |it: &Section| {
            it.text("priority")
                .unwrap_or("DEFAULT".into())
                .to_uppercase()
        };
        let limits = thresholds
            .into_iter()
            .find(|it| priority(it) == priority(action));
        let limits = limits.unwrap_or_else(|| Section::new(&Value::Null, ""));
        let budget = limits.section("retry_budget");
        let threshold = |key| anyhow::Ok(limits.count(key)?.unwrap_or(USUAL_THRESHOLD));
        let is_multiplexed = loose(&cluster.value.to_string()).contains("http2protocoloptions");
        let proxy = Proxy {
            retries: policy.count("num_retries")?.unwrap_or(1),
            conditions,
            base: back_off.duration("base_interval")?,
            cap: back_off.duration("max_interval")?,
            per_try_timeout: policy.duration("per_try_timeout")?,
            timeout: Some(action.duration("timeout")?.unwrap_or(ROUTE_TIMEOUT)),
            budget: Some((
                budget.number("budget_percent")?,
                budget.count("min_retry_concurrency")?,
            ))
            .filter(|_| budget.exists()),
            max_retries: limits.count("max_retries")?.unwrap_or(USUAL_MAX_RETRIES),
            max_requests: threshold("max_requests")?,
            max_connections: threshold("max_connections")?.max(if is_multiplexed {
                UNLIMITED
            } else {
                0
            }),
            max_pending: threshold("max_pending_requests")?,
        };
        for section in [&policy, &back_off, &budget, &limits] {
            section.note_rest(&["track_remaining"], &mut notes);
        }
        for section in [action, host] {
            let keys = [
                "hedge_policy",
                "rate_limits",
                "idle_timeout",
                "max_stream_duration",
                "max_grpc_timeout",
                "request_mirror_policies",
                "retry_policy_typed_config",
                "internal_redirect_policy",
            ];
            section.note_any(&keys, &mut notes);
        }
        for section in [whole, host] {
            let limits = [
                "per_request_buffer_limit_bytes",
                "request_body_buffer_limit",
            ];
            section.note_any(&limits, &mut notes);
            note_headers(&section.section("request_headers_to_add"), &mut notes);
            let filters = section.get("typed_per_filter_config").as_object();
            notes.extend(
                filters
                    .into_iter()
                    .flatten()
                    .filter_map(|it| note_on_filter(it.0)),
            );
        }
        cluster.note_any(&["outlier_detection", "health_checks"], &mut notes);
        cluster
            .section("circuit_breakers")
            .note_any(&["per_host_thresholds"], &mut notes);
        proxy.reading(notes)
    }

    fn cluster_of(&self, action: &Section, notes: &mut Vec<String>) -> Section<'a> {
        let name = action.text("cluster").or_else(|| {
            heaviest(action.section("weighted_clusters").list("clusters"), notes)?.text("name")
        });
        let found = match (&name, &self.clusters[..]) {
            (None, [only]) => Some(only),
            _ => self.clusters.iter().find(|it| it.text("name") == name),
        };
        found.cloned().unwrap_or_else(|| {
            notes.push(format!(
                "its cluster is not there, so it has Envoy's defaults: {USUAL_MAX_RETRIES} retries \
                 and {USUAL_THRESHOLD} requests at once"
            ));
            Section::new(&Value::Null, "")
        })
    }
}

/// A note, if the filter of this name can fail or hold a request.
fn note_on_filter(name: &str) -> Option<String> {
    let limiting = [
        "fault",
        "ratelimit",
        "adaptive_concurrency",
        "admission_control",
    ];
    (limiting.iter().any(|it| name.contains(it)))
        .then(|| format!("the filter `{name}` is not modelled"))
}

pub(super) fn knows(document: &Value) -> bool {
    let found = Found::of(std::slice::from_ref(document));
    !found.routes.is_empty() || !found.clusters.is_empty()
}

pub(super) fn read(documents: &[Value]) -> Result<Vec<Candidate>> {
    let found = Found::of(documents);
    anyhow::ensure!(
        !found.routes.is_empty(),
        "there is a cluster and no route; give the route's file too"
    );
    let candidate = |route: &Route| Candidate {
        names: [route.name.clone()]
            .into_iter()
            .chain(route.action.text("cluster"))
            .collect(),
        reading: found.read(route),
    };
    Ok(found.routes.iter().map(candidate).collect())
}

/// A whole bootstrap, so that it can be tried as it is: in front of agent_b, on loopback.
pub(super) fn write(settings: &Resolved, name: &str) -> Value {
    let timeout = settings.deadline.map_or("0s".to_owned(), proto_duration);
    let mut policy = json!({"retry_on": "5xx", "num_retries": settings.attempt_limit() - 1});
    if let Some(limit) = settings.attempt_timeout {
        policy["per_try_timeout"] = proto_duration(limit).into();
    }
    policy["retry_back_off"] = json!({
        "base_interval": proto_duration(settings.base),
        "max_interval": proto_duration(settings.cap.max(settings.base)),
    });
    let mut limits = json!({
        "max_connections": UNLIMITED, "max_pending_requests": UNLIMITED, "max_requests": UNLIMITED,
    });
    if let GateRule::Limit(rule) = settings.gate {
        limits["max_connections"] = rule.max_in_flight.into();
        limits["max_pending_requests"] = rule.max_waiting.into();
    }
    match settings.budget {
        BudgetRule::Concurrency {
            percent,
            min_concurrency,
        } => {
            limits["retry_budget"] = json!({"budget_percent": {"value": percent}, "min_retry_concurrency": min_concurrency});
        }
        _ => limits["max_retries"] = UNLIMITED.into(),
    }
    let address =
        |port: u16| json!({"socket_address": {"address": "127.0.0.1", "port_value": port}});
    let typed = |kind: &str| format!("type.googleapis.com/envoy.extensions.filters.{kind}");
    let manager = json!({
        "@type": typed("network.http_connection_manager.v3.HttpConnectionManager"),
        "stat_prefix": name,
        "route_config": {"virtual_hosts": [{
            "name": name,
            "domains": ["*"],
            "include_request_attempt_count": true,
            "routes": [{"match": {"prefix": "/"}, "route": {"cluster": name, "timeout": timeout, "retry_policy": policy}}],
        }]},
        "http_filters": [{"name": "envoy.filters.http.router", "typed_config": {"@type": typed("http.router.v3.Router")}}],
    });
    let filter =
        json!({"name": "envoy.filters.network.http_connection_manager", "typed_config": manager});
    let endpoints = json!([{"lb_endpoints": [{"endpoint": {"address": address(8001)}}]}]);
    json!({"static_resources": {
        "listeners": [{"address": address(10000), "filter_chains": [{"filters": [filter]}]}],
        "clusters": [{
            "name": name,
            "circuit_breakers": {"thresholds": [limits]},
            "load_assignment": {"cluster_name": name, "endpoints": endpoints},
        }],
    }})
}
