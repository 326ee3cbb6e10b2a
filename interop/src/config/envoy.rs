//! Envoy's route and cluster, and the rules that Istio inherits from them.

use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};
use stormbreak::unstable::{BudgetRule, GateRule, Resolved, resolve};
use stormbreak::{Gate, Mode, Settings};
use stormbreak_scenario::{RetryOn, bounds};

use super::pick::Candidate;
use super::section::{Section, loose};
use super::{Reading, plain, proto_duration};

const BASE_INTERVAL: Duration = Duration::from_millis(25);
const ROUTE_TIMEOUT: Duration = Duration::from_secs(15);
/// The longest wait is this many times the first, unless it is set.
const MAX_INTERVAL_TIMES: u32 = 10;
/// A cluster's limits on connections, on requests and on those that wait, unless they are set.
const USUAL_THRESHOLD: u32 = 1024;
const USUAL_MAX_RETRIES: u32 = 3;
/// A threshold that no simulated run can reach.
pub(super) const UNLIMITED: u32 = bounds::IN_FLIGHT as u32;

/// What a route and its cluster come to, with every default filled in.
pub(super) struct Proxy {
    pub(super) retries: u32,
    /// The words of `retry_on`, and any statuses.
    pub(super) conditions: Vec<String>,
    pub(super) base: Option<Duration>,
    pub(super) cap: Option<Duration>,
    /// Zero is no limit, here and in `timeout`.
    pub(super) per_try_timeout: Option<Duration>,
    pub(super) timeout: Option<Duration>,
    /// The percent and the least concurrency.
    pub(super) budget: Option<(Option<f64>, Option<u32>)>,
    pub(super) max_retries: u32,
    pub(super) max_requests: u32,
    /// Each carries one request, as in HTTP/1.
    pub(super) max_connections: u32,
    pub(super) max_pending: u32,
}

impl Proxy {
    pub(super) fn reading(&self, mut notes: Vec<String>) -> Result<Reading> {
        let retries = if self.conditions.is_empty() {
            0
        } else {
            self.retries
        };
        let budget = match self.budget {
            Some((percent, least)) => Some((percent.unwrap_or(20.0), least.unwrap_or(3))),
            None => (self.max_retries < UNLIMITED).then_some((0.0, self.max_retries)),
        };
        let mut settings = match (retries, budget) {
            (0, _) => plain(Mode::None),
            (_, None) => plain(Mode::FullJitter),
            (_, Some((percent, min_concurrency))) => Resolved {
                budget: BudgetRule::Concurrency {
                    percent,
                    min_concurrency,
                },
                ..plain(Mode::IstioBudget)
            },
        };
        settings.max_attempts = retries.saturating_add(1);
        settings.base = self.base.unwrap_or(BASE_INTERVAL);
        settings.cap = (self.cap).unwrap_or(settings.base.saturating_mul(MAX_INTERVAL_TIMES));
        settings.attempt_timeout = self.per_try_timeout.filter(|it| !it.is_zero());
        settings.deadline = self.timeout.filter(|it| !it.is_zero());
        settings.gate = self.gate()?;
        let retry_on = self.retry_on();
        if retries > 0 {
            notes.extend(self.surprises(retry_on));
        }
        Ok(Reading {
            settings,
            retry_on,
            notes,
        })
    }

    /// Past `max_requests` a call is refused, and past `max_connections` it waits.
    fn gate(&self) -> Result<GateRule> {
        let in_flight = self.max_requests.min(self.max_connections);
        let waiting = if in_flight < self.max_requests {
            self.max_pending
        } else {
            0
        };
        let limit = Gate::limit(in_flight)
            .max_waiting(waiting.min(UNLIMITED))
            .max_wait(bounds::DURATION);
        let gate = if in_flight < UNLIMITED {
            limit
        } else {
            Gate::none()
        };
        Ok(resolve(&Settings::new().gate(gate))?.gate)
    }

    fn has_any(&self, words: &[&str]) -> bool {
        (self.conditions.iter()).any(|it| words.contains(&&*it.to_lowercase()))
    }

    /// To Envoy, a try that times out is a reset.
    fn retry_on(&self) -> RetryOn {
        RetryOn {
            error: self.has_any(&["5xx", "gateway-error", "503"]),
            timeout: self.has_any(&["5xx", "gateway-error", "reset"]),
            rate_limit: self.has_any(&["429"]),
        }
    }

    fn surprises(&self, retry_on: RetryOn) -> Vec<String> {
        const OF_GRPC: [&str; 5] = [
            "unavailable",
            "resource-exhausted",
            "internal",
            "cancelled",
            "deadline-exceeded",
        ];
        const SETTLED: [&str; 10] = [
            "5xx",
            "gateway-error",
            "reset",
            "503",
            "429",
            "retriable-status-codes",
            "connect-failure",
            "refused-stream",
            "reset-before-request",
            "retriable-4xx",
        ];
        let mut notes = Vec::new();
        if !retry_on.error {
            let grpc = match self.has_any(&OF_GRPC) {
                true => {
                    "; a gRPC service's errors would be, so for one of those add 503 to the list"
                }
                false => "",
            };
            let what = if retry_on.timeout {
                "a 503 is not"
            } else {
                "neither a 503 nor a timeout is"
            };
            notes.push(format!(
                "it retries on {}, so {what} retried{grpc}",
                self.conditions.join(",")
            ));
        }
        let is_known = |it: &&String| {
            SETTLED
                .iter()
                .chain(&OF_GRPC)
                .any(|known| it.eq_ignore_ascii_case(known))
        };
        let others = self.conditions.iter().filter(|it| !is_known(it));
        notes.extend(others.map(|it| format!("retrying on `{it}` is not modelled")));
        notes
    }
}

/// The routes and clusters of a file, wherever in it they stand.
#[derive(Default)]
struct Found<'a> {
    routes: Vec<Route<'a>>,
    clusters: Vec<Section<'a>>,
    notes: Vec<String>,
}

struct Route<'a> {
    name: String,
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
            return self.routes.push(Route { name, action, host });
        }
        if key == "httpfilters" {
            const LIMITING: [&str; 4] = [
                "fault",
                "ratelimit",
                "adaptive_concurrency",
                "admission_control",
            ];
            let name = here
                .text("name")
                .filter(|name| LIMITING.iter().any(|it| name.contains(it)));
            self.notes
                .extend(name.map(|name| format!("the filter `{name}` is not modelled")));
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

    fn read(&self, Route { action, host, .. }: &Route<'a>) -> Result<Reading> {
        let mut notes = self.notes.clone();
        let own = action.section("retry_policy");
        let policy = if own.exists() {
            own
        } else {
            host.section("retry_policy")
        };
        let mut conditions = policy.words("retry_on");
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

/// The first of the destinations that get most of a route's calls.
pub(super) fn heaviest<'a>(
    among: Vec<Section<'a>>,
    notes: &mut Vec<String>,
) -> Option<Section<'a>> {
    let split = "the split among its destinations is not modelled; all calls go to the heaviest";
    notes.extend((among.len() > 1).then(|| split.to_owned()));
    among
        .into_iter()
        .rev()
        .max_by_key(|it| it.count("weight").ok().flatten())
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
