//! Where a scenario's services are. An agent contacts no address but these.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use anyhow::{Context, anyhow, bail, ensure};
use reqwest::Url;
use stormbreak_scenario::Topology;
use stormbreak_scenario::suggest::did_you_mean;
use stormbreak_service::client::parse_http_url;

/// The URL that a request to a service GETs, by that service's place in the topology.
#[derive(Clone, Debug, Default)]
pub struct Addresses(BTreeMap<usize, Url>);

impl Addresses {
    /// Reads the values of `--peer`: each is `NAME=URL`, or several of those with commas between.
    ///
    /// # Errors
    ///
    /// If one is not that, names no service of `topology`, or names one again.
    pub fn parse(values: &[String], topology: &Topology) -> anyhow::Result<Self> {
        let mut addresses = Self::default();
        for mut rest in values.iter().map(String::as_str) {
            while !rest.trim().is_empty() {
                rest = addresses.read_one(rest, topology).context("--peer")?;
            }
        }
        Ok(addresses)
    }

    /// Returns what follows it. A name may itself hold `=` or `,`, so the known ones are tried.
    fn read_one<'a>(&mut self, text: &'a str, topology: &Topology) -> anyhow::Result<&'a str> {
        let after = |name: &str| {
            let rest = text.strip_prefix(name);
            (rest.or_else(|| text.trim_start().strip_prefix(name)))?.strip_prefix('=')
        };
        let services = topology.services.iter().enumerate();
        let named = services.filter_map(|(index, it)| Some((index, &it.name, after(&it.name)?)));
        let Some((service, name, rest)) = named.max_by_key(|(_, name, _)| name.len()) else {
            if let Some((name, _)) = text.split_once('=') {
                find_service(topology, name.trim())?;
            }
            bail!("takes NAME=URL, such as db=http://127.0.0.1:8002");
        };
        let (url, rest) = rest.split_once(',').unwrap_or((rest, ""));
        let mut url = parse_http_url(url.trim()).map_err(|why| anyhow!("`{name}`: {why}"))?;
        if url.path() == "/" {
            url.set_path("/call");
        }
        ensure!(self.get(service).is_none(), "`{name}` is given twice");
        self.set(service, url);
        Ok(rest)
    }

    /// The URL of the agent_b at `addr`.
    ///
    /// # Errors
    ///
    /// If a URL cannot hold that address, as with an IPv6 zone.
    pub fn url_of(addr: SocketAddr) -> anyhow::Result<Url> {
        Ok(format!("http://{addr}/call").parse()?)
    }

    /// Says where `service` is.
    pub fn set(&mut self, service: usize, url: Url) {
        self.0.insert(service, url);
    }

    /// Where `service` is, if that was given.
    pub fn get(&self, service: usize) -> Option<&Url> {
        self.0.get(&service)
    }

    /// The addresses of `services` alone.
    #[must_use]
    pub fn only(&self, services: impl IntoIterator<Item = usize>) -> Self {
        let known = |service| Some((service, self.get(service)?.clone()));
        Self(services.into_iter().filter_map(known).collect())
    }

    /// Each service's place, with its URL.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (usize, &Url)> {
        self.0.iter().map(|(&service, url)| (service, url))
    }
}

/// The place of the service called `name`.
///
/// # Errors
///
/// If there is none, with the likeliest that was meant.
pub fn find_service(topology: &Topology, name: &str) -> anyhow::Result<usize> {
    let names = || topology.services.iter().map(|service| &*service.name);
    (names().position(|known| known == name))
        .with_context(|| format!("unknown service `{name}`; {}", did_you_mean(name, names())))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(value: &str) -> Result<Vec<String>, String> {
        let file = "{duration: 1s, clients: [{rate: 1, to: db}],
            services: [{name: db, calls: [{to: 'db=a,b'}]}, {name: 'db=a,b'}]}";
        let scenario = stormbreak_scenario::parse(file, "peers", &[]).unwrap();
        match Addresses::parse(&[value.to_owned()], &scenario.topology()) {
            Ok(found) => Ok(found.iter().map(|(_, url)| url.to_string()).collect()),
            Err(error) => Err(format!("{error:#}")),
        }
    }

    #[test]
    fn any_name_can_be_given_an_address() {
        let urls = parse("db=a,b=http://two/x?y=z, db=one:1").unwrap();
        assert_eq!(urls, ["http://one:1/call", "http://two/x?y=z"]);
        assert_eq!(parse(""), Ok(Vec::new()));
    }

    #[test]
    fn each_slip_is_named() {
        for (value, cause) in [
            ("one:1", "takes NAME=URL"),
            ("bd=one", "unknown service `bd`"),
            ("db=one,db=two", "`db` is given twice"),
            ("db=https://one", "plain http://"),
            ("db=", "not a URL"),
        ] {
            let error = parse(value).unwrap_err();
            assert!(error.contains(cause), "{error}");
        }
    }
}
