//! Istio's VirtualService and DestinationRule, which become an Envoy's route and cluster.

use anyhow::Result;
use serde_json::{Value, json};
use stormbreak::unstable::{BudgetRule, GateRule, Resolved};

use super::envoy::{Proxy, UNLIMITED, heaviest};
use super::pick::Candidate;
use super::section::Section;
use super::{Reading, millis};

const VIRTUAL_SERVICE: &str = "VirtualService";
const DESTINATION_RULE: &str = "DestinationRule";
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
    has(VIRTUAL_SERVICE) || has(DESTINATION_RULE)
}

pub(super) fn read(documents: &[Value]) -> Result<Vec<Candidate>> {
    let mut candidates = Vec::new();
    for service in resources(documents, VIRTUAL_SERVICE) {
        let name = Section::new(&service["metadata"], "")
            .text("name")
            .unwrap_or_default();
        let routes = Section::new(&service["spec"], "").list("http");
        for (route, number) in routes.iter().zip(1..) {
            let mut notes = Vec::new();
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

/// The rule for `host`: its own, or else the longest wildcard that covers it.
fn rule_for<'a>(documents: &'a [Value], host: &str, within: Option<&str>) -> Option<&'a Value> {
    // A short name is in its resource's namespace, which a file often leaves to `kubectl`.
    let in_full = |host: &str, namespace: Option<&str>| match namespace {
        Some(namespace) if !host.contains(['.', '*']) => format!("{host}.{namespace}"),
        _ => host.to_owned(),
    };
    let host = in_full(host, within);
    let fit = |rule: &'a Value| {
        let own = in_full(rule["spec"]["host"].as_str()?, namespace(rule));
        let extends =
            |long: &str, short: &str| format!("{long}.").starts_with(&format!("{short}."));
        let covers =
            |end: &str| host.ends_with(end) || format!("{host}.svc.cluster.local").ends_with(end);
        match own.strip_prefix('*') {
            Some(end) => covers(end).then_some((end.len(), rule)),
            None => (extends(&own, &host) || extends(&host, &own)).then_some((usize::MAX, rule)),
        }
    };
    let fits = resources(documents, DESTINATION_RULE).filter_map(fit);
    fits.min_by_key(|&(closeness, _)| std::cmp::Reverse(closeness))
        .map(|(_, rule)| rule)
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
    let rule = rule_for(documents, &host, within);
    if rule.is_none() && resources(documents, DESTINATION_RULE).next().is_some() {
        notes.push(format!("no DestinationRule there is for the host `{host}`"));
    }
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
        notes.push(format!("`retries` has no `attempts`, so it is taken to be {USUAL_RETRIES}; Istio may refuse that"));
    }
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
        max_connections: threshold(&tcp, "maxConnections")?,
        max_pending: threshold(&http, "http1MaxPendingRequests")?,
    };
    retries.note_rest(&[], &mut notes);
    budget.note_rest(&[], &mut notes);
    route.note_any(&["fault", "mirror", "mirrors"], &mut notes);
    http.note_any(&["maxConcurrentStreams", "h2UpgradePolicy"], &mut notes);
    policies
        .iter()
        .for_each(|it| it.note_any(&["outlierDetection"], &mut notes));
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
