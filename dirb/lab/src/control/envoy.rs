//! Envoy's admin interface: one cluster's stats, and its retry budget through the runtime.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use serde_json::Value;
use stormbreak_dirb::{Counts, ProxyWindow, Telemetry};
use stormbreak_measure::Knobs;
use stormbreak_service::client::{Client, Method, parse_http_url};
use tokio::time::Instant;

use super::exchange::{self, Trouble};

/// One cluster of a running Envoy.
#[derive(Debug)]
pub struct Envoy {
    client: Client,
    cluster: String,
    /// What its stats go by, once that has been asked.
    stat_name: Option<String>,
    last: Option<(Instant, Stats)>,
    window: ProxyWindow,
    /// The budget that it was last given. No stat shows it.
    budget: Knobs,
}

/// A cluster's counters and gauges, and the p95 of each histogram in the last flush.
#[derive(Debug)]
struct Stats(HashMap<String, f64>);

impl Stats {
    fn parse(text: &str, prefix: &str) -> Self {
        let stat = |line: &str| {
            let (name, value) = line.strip_prefix(prefix)?.split_once(": ")?;
            let p95 = || value.split_once("P95(")?.1.split(',').next();
            let value: f64 = p95().unwrap_or(value).parse().ok()?;
            value.is_finite().then(|| (name.to_owned(), value))
        };
        Self(text.lines().filter_map(stat).collect())
    }

    /// A counter that has never been raised is not there.
    fn get(&self, name: &str) -> f64 {
        self.0.get(name).copied().unwrap_or(0.0)
    }

    fn since(&self, before: &Self) -> Counts {
        let more = |name| self.get(name) - before.get(name);
        // These count a call's last answer alone. Any other below 500 shows a service that is well.
        let answered = more("2xx") + more("3xx") + more("4xx") - more("429");
        // An attempt that got no connection is not in the total.
        let unconnected = more("pending_failure_eject");
        let of_timeout = self
            .0
            .get("timeout_budget_per_try_percent_used")
            .map(|percent| percent / 100.0);
        Counts {
            attempts: (more("total") - more("active") + unconnected) as u32,
            succeeded: answered as u32,
            timed_out: (more("per_try_timeout") + more("timeout")) as u32,
            retries: more("retry") as u32,
            retries_succeeded: more("retry_success") as u32,
            retries_refused: more("retry_overflow") as u32,
            in_flight: (self.get("active") + self.get("pending_active")) as u32,
            // Without `track_cluster_stats`, whole calls are held against a second.
            tail_latency: of_timeout.or(self.0.get("time").map(|millis| millis / 1e3)),
        }
    }
}

impl Envoy {
    /// Checks the address. Nothing is sent yet.
    pub fn new(admin_url: &str, cluster: &str) -> Result<Self> {
        let url = parse_http_url(admin_url)
            .map_err(|why| anyhow!("--envoy takes the admin address: {why}"))?;
        // It becomes part of a query.
        ensure!(
            !cluster.contains(['&', '=', '#', '%', '+', ' ']),
            "--cluster takes no space, and none of & = # % +"
        );
        Ok(Self {
            client: exchange::client(url)?,
            cluster: cluster.to_owned(),
            stat_name: None,
            last: None,
            window: ProxyWindow::default(),
            budget: Knobs::ISTIO_DEFAULT,
        })
    }

    async fn get(&self, path: &str, query: Option<&str>) -> Result<String, Trouble> {
        let request = self.client.request(Method::GET, path, query);
        let body = exchange::send(&self.client, &format!("GET {path}"), request).await?;
        Ok(String::from_utf8_lossy(&body).into_owned())
    }

    /// `alt_stat_name` renames a cluster's stats, and not its budget.
    async fn stat_name(&mut self) -> Result<String, Trouble> {
        if self.stat_name.is_none() {
            // In a large mesh the list is too long to read, and the names are then taken to agree.
            let list = self.get("/clusters", None).await.unwrap_or_default();
            let mut names = (list.lines()).filter_map(|it| it.split_once("::observability_name::"));
            self.stat_name =
                (names.clone().find(|it| it.0 == self.cluster)).map(|it| it.1.to_owned());
            if let (None, Some((real, alias))) =
                (&self.stat_name, names.find(|it| it.1 == self.cluster))
            {
                return Err(Trouble::Refused(format!(
                    "`{alias}` is only the name of a cluster's stats; pass --cluster {real}"
                )));
            }
        }
        Ok(self.stat_name.as_ref().unwrap_or(&self.cluster).clone())
    }

    async fn stats(&mut self) -> Result<Stats, Trouble> {
        // Envoy writes a colon in a stat's name as an underscore.
        let prefix = format!(
            "cluster.{}.upstream_rq_",
            self.stat_name().await?.replace(':', "_")
        );
        let pattern = prefix.replace(|it: char| !it.is_ascii_alphanumeric(), ".");
        let filter = format!("filter=%5E{pattern}");
        Ok(Stats::parse(
            &self.get("/stats", Some(&filter)).await?,
            &prefix,
        ))
    }

    pub(super) async fn telemetry(&mut self) -> Result<Telemetry, Trouble> {
        let (stats, now) = (self.stats().await?, Instant::now());
        if !stats.0.contains_key("total") {
            let problem = format!(
                "Envoy has no stats of a cluster `{}`; see its /clusters, and its stats_matcher",
                self.cluster
            );
            // One that has been seen may come back with the next update of its config.
            return Err(if self.last.is_some() {
                Trouble::Unavailable(problem)
            } else {
                Trouble::Refused(problem)
            });
        }
        self.stat_name.get_or_insert_with(|| self.cluster.clone());
        // Counters that fell are those of a new process.
        let before = self
            .last
            .take()
            .filter(|(_, before)| before.get("total") <= stats.get("total"));
        let (length, counts) = match before {
            Some((then, before)) => (now - then, stats.since(&before)),
            None => {
                self.window.clear();
                (Duration::ZERO, Counts::default())
            }
        };
        self.last = Some((now, stats));
        let [percent, minimum, _] = self.budget.values();
        Ok(self.window.add(length, counts, (percent, minimum as u32)))
    }

    pub(super) async fn set_budget(&mut self, budget: Knobs) -> Result<(), Trouble> {
        let key = format!("circuit_breakers.{}.default.retry_budget", self.cluster);
        let [percent, minimum, _] = budget.values();
        let change =
            format!("{key}.budget_percent={percent}&{key}.min_retry_concurrency={minimum}");
        let request = self
            .client
            .request(Method::POST, "/runtime_modify", Some(&change));
        match exchange::send(&self.client, "POST /runtime_modify", request).await {
            Err(Trouble::Unavailable(problem)) if problem.contains("admin layer") => {
                Err(Trouble::Refused(format!(
                    "{problem}; add `layered_runtime: {{layers: [{{name: admin, admin_layer: {{}}}}]}}` to its bootstrap"
                )))
            }
            Err(trouble) => Err(trouble),
            Ok(_) => {
                self.budget = budget;
                self.confirm(&format!("{key}.budget_percent"), percent)
                    .await
            }
        }
    }

    /// The runtime takes a value even where a later layer hides it.
    async fn confirm(&self, key: &str, wanted: f64) -> Result<(), Trouble> {
        let runtime = self.get("/runtime", None).await.unwrap_or_default();
        let runtime: Value = serde_json::from_str(&runtime).unwrap_or_default();
        match runtime["entries"][key]["final_value"].as_str() {
            Some(held) if held.parse() != Ok(wanted) => Err(Trouble::Refused(format!(
                "a later layer of Envoy's runtime holds `{key}` at {held:.40}; put the admin layer last"
            ))),
            _ => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn attempts_are_those_that_ended_with_or_without_a_connection() {
        let before = Stats::parse("c.total: 100\nc.active: 2\nc.2xx: 98", "c.");
        let after = "c.total: 200\nc.active: 12\nc.2xx: 148\nc.4xx: 9\nc.429: 4\nother.2xx: 1\n\
            c.pending_failure_eject: 30\nc.per_try_timeout: 7\n\
            c.timeout_budget_per_try_percent_used: P50(9,8) P95(40,35) P99(nan,70)";
        let counts = Stats::parse(after, "c.").since(&before);
        assert_eq!(
            (
                counts.attempts,
                counts.succeeded,
                counts.timed_out,
                counts.in_flight,
                counts.tail_latency
            ),
            (120, 55, 7, 12, Some(0.4))
        );
    }
}
