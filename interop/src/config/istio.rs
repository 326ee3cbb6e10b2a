//! Istio's VirtualService and DestinationRule, which become an Envoy's route and cluster.

use anyhow::Result;
use serde_json::{Value, json};
use stormbreak::unstable::{BudgetRule, GateRule, Resolved};

use super::pick::Candidate;
use super::proxy::{Proxy, UNLIMITED, heaviest, note_headers};
use super::section::Section;
use super::{Reading, millis};

const VIRTUAL_SERVICE: &str = "VirtualService";
const DESTINATION_RULE: &str = "DestinationRule";
const CLUSTER: &str = ".svc.cluster.local";
const USUAL_RETRIES: u32 = 2;
const USUAL_CONDITIONS: [&str; 4] = [
    "connect-failure",
    "refused-stream",
    "unavailable",
    "cancelled",
];

/// The resources of one kind, those in a `List` too.
fn resources<'a>(documents: &'a [Value], kind: &'a str) -> impl Iterator<Item = &'a Value> {
    let listed = documents
        .iter()
        .flat_map(|it| it["items"].as_array())
        .flatten();
    documents
        .iter()
        .chain(listed)
        .filter(move |it| it["kind"] == kind)
}

pub(super) fn knows(document: &Value) -> bool {
    let has = |kind| {
        resources(std::slice::from_ref(document), kind)
            .next()
            .is_some()
    };
    let is_istios = (document["apiVersion"].as_str()).is_some_and(|it| it.contains("istio.io/"));
    is_istios || has(VIRTUAL_SERVICE) || has(DESTINATION_RULE)
}

pub(super) fn read(documents: &[Value]) -> Result<Vec<Candidate>> {
    let mut candidates = Vec::new();
    for service in resources(documents, VIRTUAL_SERVICE) {
        let name = service["metadata"]["name"].as_str().unwrap_or_default();
        let namesakes =
            resources(documents, VIRTUAL_SERVICE).filter(|it| it["metadata"]["name"] == name);
        let name = match namespace(service).filter(|_| namesakes.count() > 1) {
            Some(namespace) => format!("{namespace}/{name}"),
            None => name.to_owned(),
        };
        let spec = Section::new(&service["spec"], "spec");
        let routes = Section::new(&service["spec"], "").list("http");
        for (route, number) in routes.iter().zip(1..) {
            let mut notes = Vec::new();
            spec.note_rest(
                &["hosts", "gateways", "exportTo", "http", "tcp", "tls"],
                &mut notes,
            );
            let to = heaviest(route.list("route"), &mut notes).map(|it| it.section("destination"));
            let own = route
                .text("name")
                .or((routes.len() > 1).then(|| number.to_string()));
            // A route that redirects or answers by itself makes no call.
            candidates.extend(to.map(|to| Candidate {
                names: vec![own.map_or(name.clone(), |own| format!("{name}/{own}"))],
                reading: read_route(documents, route, &to, namespace(service), notes),
            }));
        }
    }
    // A host with no VirtualService has the default route.
    if resources(documents, VIRTUAL_SERVICE).next().is_none() {
        anyhow::ensure!(
            resources(documents, DESTINATION_RULE).next().is_some(),
            "no `kind` in it is {VIRTUAL_SERVICE} or {DESTINATION_RULE}"
        );
        for rule in resources(documents, DESTINATION_RULE) {
            let (route, to) = (
                Section::new(&Value::Null, ""),
                json!({"host": rule["spec"]["host"]}),
            );
            let to = Section::new(&to, "");
            candidates.push(Candidate {
                names: to.text("host").into_iter().collect(),
                reading: read_route(documents, &route, &to, namespace(rule), Vec::new()),
            });
        }
    }
    Ok(candidates)
}

fn namespace(resource: &Value) -> Option<&str> {
    resource["metadata"]["namespace"].as_str()
}

/// A host as Istio expands it. A file often leaves the namespace to `kubectl`, and so the name short.
fn in_full(host: &str, namespace: Option<&str>) -> String {
    match namespace {
        Some(namespace) if !host.contains(['.', '*']) => format!("{host}.{namespace}{CLUSTER}"),
        _ => host.to_owned(),
    }
}

/// How well a rule's host fits a route's. Later ones win.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    /// With the length of its ending.
    Wildcard(usize),
    /// If the one whose namespace is not written is applied in the other's.
    Likely,
    Exact,
}

fn fit(own: &str, host: &str) -> Option<Fit> {
    let is_short_for = |short: &str, long: &str| {
        let parts = long.strip_suffix(CLUSTER).and_then(|it| it.split_once('.'));
        parts.is_some_and(|(service, _)| service == short)
    };
    match own.strip_prefix('*') {
        Some(end) => {
            (in_full(host, Some("default")).ends_with(end)).then_some(Fit::Wildcard(end.len()))
        }
        None if own == host => Some(Fit::Exact),
        None => (is_short_for(own, host) || is_short_for(host, own)).then_some(Fit::Likely),
    }
}

/// Why a rule does not hold for every caller in the namespace `within`, if it does not.
fn hidden(rule: &Value, within: Option<&str>) -> Option<&'static str> {
    let spec = Section::new(&rule["spec"], "");
    let (shown_in, own) = (spec.words("exportTo"), namespace(rule));
    let shows = |to: &String| match (&**to, within) {
        ("*", _) | (_, None) => true,
        (".", _) => own.is_none() || own == within,
        (named, Some(within)) => named == within,
    };
    if spec.section("workloadSelector").exists() {
        Some("its `workloadSelector` limits it to some callers")
    } else {
        (!shown_in.is_empty() && !shown_in.iter().any(shows))
            .then_some("its `exportTo` hides it from the route's namespace")
    }
}

/// The rule for `host`: its own, or else the longest wildcard that covers it.
fn rule_for<'a>(
    documents: &'a [Value],
    host: &str,
    within: Option<&str>,
    notes: &mut Vec<String>,
) -> Option<&'a Value> {
    let (wanted, mut fits) = (in_full(host, within), Vec::new());
    for rule in resources(documents, DESTINATION_RULE) {
        let own = in_full(
            rule["spec"]["host"].as_str().unwrap_or_default(),
            namespace(rule),
        );
        match (fit(&own, &wanted), hidden(rule, within)) {
            (None, _) => {}
            (Some(_), Some(why)) => notes.push(format!(
                "a DestinationRule for `{own}` is left out, since {why}"
            )),
            (Some(fit), None) => fits.push((fit, own, rule)),
        }
    }
    let best = fits.iter().map(|it| it.0).max();
    fits.retain(|it| Some(it.0) == best);
    notes.extend(match &fits[..] {
        [] => (resources(documents, DESTINATION_RULE).next())
            .map(|_| format!("no DestinationRule there is for the host `{host}`")),
        [(Fit::Likely, own, _)] => Some(format!(
            "`{wanted}` is taken to be `{own}`, which it is only if both are in one namespace"
        )),
        [_] => None,
        _ => Some(format!(
            "several DestinationRules are for `{host}`, and only the first is read"
        )),
    });
    fits.first().map(|it| it.2)
}

/// The traffic policies that bear on a destination, the one that wins first.
fn traffic_policies<'a>(
    rule: &'a Value,
    to: &Section,
    notes: &mut Vec<String>,
) -> Vec<Section<'a>> {
    let spec = Section::new(&rule["spec"], "");
    let subset = to.text("subset");
    let subset = spec
        .list("subsets")
        .into_iter()
        .find(|it| it.text("name") == subset);
    let port = |it: &Section| it.section("port").text("number");
    let mut policies = Vec::new();
    for policy in subset
        .iter()
        .chain([&spec])
        .map(|it| it.section("trafficPolicy"))
    {
        let mut by_port = policy.list("portLevelSettings").into_iter();
        let Some(own) = by_port.find(|it| port(to).is_none() || port(it) == port(to)) else {
            policies.push(policy);
            continue;
        };
        notes.push(format!(
            "calls are taken to go to port {}, whose `portLevelSettings` replace the rest of the \
             traffic policy, any `retryBudget` included",
            port(&own).unwrap_or_default()
        ));
        policies.push(own);
        break;
    }
    policies
}

fn read_route(
    documents: &[Value],
    route: &Section,
    to: &Section,
    within: Option<&str>,
    mut notes: Vec<String>,
) -> Result<Reading> {
    let host = to.text("host").unwrap_or_default();
    let rule = rule_for(documents, &host, within, &mut notes);
    let policies = traffic_policies(rule.unwrap_or(&Value::Null), to, &mut notes);
    let part = |key| {
        let found = policies
            .iter()
            .map(|it| it.section(key))
            .find(Section::exists);
        found.unwrap_or_else(|| Section::new(&Value::Null, ""))
    };
    let (budget, pool, retries) = (
        part("retryBudget"),
        part("connectionPool"),
        route.section("retries"),
    );
    let (http, tcp) = (pool.section("http"), pool.section("tcp"));
    // To Istio, 0 means unset.
    let set = |section: &Section, key| anyhow::Ok(section.count(key)?.filter(|&it| it > 0));
    let threshold = |section: &Section, key| anyhow::Ok(set(section, key)?.unwrap_or(UNLIMITED));
    let mut conditions = retries.words("retryOn");
    if conditions.is_empty() {
        conditions.extend(USUAL_CONDITIONS.map(str::to_owned));
    }
    let attempts = retries.count("attempts")?;
    let is_switched_off = retries.value.as_object().is_some_and(|it| it.is_empty());
    if attempts.is_none() && retries.exists() && !is_switched_off {
        notes.push(format!("`retries` has no `attempts`, so it is taken to be {USUAL_RETRIES}; Istio may refuse that, or retry nothing"));
    }
    let is_multiplexed = http
        .text("h2UpgradePolicy")
        .is_some_and(|it| it == "UPGRADE");
    let connections = set(&tcp, "maxConnections")?.filter(|_| !is_multiplexed);
    let proxy = Proxy {
        retries: attempts.unwrap_or(if is_switched_off { 0 } else { USUAL_RETRIES }),
        conditions,
        base: retries.duration("backoff")?,
        cap: None,
        per_try_timeout: retries.duration("perTryTimeout")?,
        timeout: route.duration("timeout")?,
        budget: Some((
            budget.number("percent")?,
            set(&budget, "minRetryConcurrency")?,
        ))
        .filter(|_| budget.exists()),
        max_retries: threshold(&http, "maxRetries")?,
        max_requests: threshold(&http, "http2MaxRequests")?,
        max_connections: connections.unwrap_or(UNLIMITED),
        max_pending: threshold(&http, "http1MaxPendingRequests")?,
    };
    retries.note_rest(&[], &mut notes);
    budget.note_rest(&[], &mut notes);
    route.note_rest(
        &[
            "match",
            "rewrite",
            "corsPolicy",
            "headers",
            "mirrorPercentage",
        ],
        &mut notes,
    );
    note_headers(route, &mut notes);
    pool.note_rest(&[], &mut notes);
    http.note_rest(&["idleTimeout"], &mut notes);
    tcp.note_rest(&["tcpKeepalive", "idleTimeout"], &mut notes);
    for policy in &policies {
        let others = [
            "retryBudget",
            "connectionPool",
            "port",
            "loadBalancer",
            "tls",
            "tunnel",
            "proxyProtocol",
        ];
        policy.note_rest(&others, &mut notes);
    }
    if proxy.max_connections < proxy.max_requests {
        notes.push(
            "calls are taken to be HTTP/1; over HTTP/2 or gRPC, `maxConnections` holds none back"
                .to_owned(),
        );
    }
    notes.extend(
        resources(documents, "EnvoyFilter")
            .next()
            .map(|_| "an EnvoyFilter is not modelled".to_owned()),
    );
    proxy.reading(notes)
}

/// Istio has no setting for the longest wait.
pub(super) fn write(settings: &Resolved, host: &str) -> Vec<Value> {
    let resource = |kind: &str, spec: Value| json!({"apiVersion": "networking.istio.io/v1", "kind": kind, "metadata": {"name": host}, "spec": spec});
    let time = |time| Value::from(format!("{}ms", millis(time)));
    let retries = settings.attempt_limit() - 1;
    let mut route =
        json!({"route": [{"destination": {"host": host}}], "retries": {"attempts": retries}});
    let mut timeout = settings.deadline;
    if retries == 0 {
        // Istio refuses any other key beside `attempts: 0`.
        timeout = timeout.into_iter().chain(settings.attempt_timeout).min();
    } else {
        route["retries"]["retryOn"] = "5xx".into();
        route["retries"]["backoff"] = time(settings.base);
        if let Some(limit) = settings.attempt_timeout {
            route["retries"]["perTryTimeout"] = time(limit);
        }
    }
    if let Some(limit) = timeout {
        route["timeout"] = time(limit);
    }
    let mut documents = vec![resource(
        VIRTUAL_SERVICE,
        json!({"hosts": [host], "http": [route]}),
    )];
    if let BudgetRule::Concurrency {
        percent,
        min_concurrency,
    } = settings.budget
    {
        // A fixed number needs no budget, which releases before 1.27 lack.
        let policy = match percent > 0.0 {
            true => {
                json!({"retryBudget": {"percent": percent, "minRetryConcurrency": min_concurrency.max(1)}})
            }
            false => json!({"connectionPool": {"http": {"maxRetries": min_concurrency.max(1)}}}),
        };
        documents.push(resource(
            DESTINATION_RULE,
            json!({"host": host, "trafficPolicy": policy}),
        ));
    }
    if let GateRule::Limit(rule) = settings.gate {
        let pool = json!({"tcp": {"maxConnections": rule.max_in_flight}, "http": {"http1MaxPendingRequests": rule.max_waiting}});
        documents.push(resource(
            DESTINATION_RULE,
            json!({"host": host, "trafficPolicy": {"connectionPool": pool}}),
        ));
    }
    documents
}
