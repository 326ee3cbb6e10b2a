//! The agent_b of each service, whose controls and figures the page cannot reach from its own origin.

use std::collections::HashMap;
use std::time::Duration;

use reqwest::{RequestBuilder, StatusCode, Url};
use serde::de::DeserializeOwned;
use stormbreak_caller::Addresses;
use stormbreak_scenario::Topology;
use stormbreak_service::client::Client;

/// The longest that agent_a waits for an agent_b.
pub(crate) const PATIENCE: Duration = Duration::from_secs(3);
const MAX_ANSWER_BYTES: usize = 1 << 20;

#[derive(Debug)]
pub(crate) struct Backends {
    pub(crate) topology: Topology,
    /// For each service whose address was given. `None` if that is not an agent_b's.
    clients: HashMap<usize, Option<Client>>,
}

impl Backends {
    pub(crate) fn new(topology: Topology, addresses: &Addresses) -> reqwest::Result<Self> {
        let client = |(service, url)| Ok((service, client_beside(url).transpose()?));
        let clients = addresses
            .iter()
            .map(client)
            .collect::<reqwest::Result<_>>()?;
        Ok(Self { topology, clients })
    }

    /// The service that agent_a calls.
    pub(crate) fn target(&self) -> usize {
        self.topology.hops[0].to
    }

    /// The client of a service's agent_b, or why there is none.
    pub(crate) fn client(&self, service: usize) -> Result<&Client, String> {
        let name = &self.topology.services[service].name;
        match self.clients.get(&service) {
            Some(Some(client)) => Ok(client),
            Some(None) if service == self.target() => {
                Err("the target is not an agent_b's /call, so it has no fault controls".to_owned())
            }
            Some(None) => Err(format!("the address of `{name}` is not an agent_b's /call")),
            None => Err(format!("agent_a was given no --peer for `{name}`")),
        }
    }
}

/// A URL that does not end in `/call` is somebody's own service, which must get neither the
/// controls nor the token.
fn client_beside(call: &Url) -> Option<reqwest::Result<Client>> {
    let mut base = call.clone();
    base.set_path(call.path().strip_suffix("/call")?);
    base.set_query(None);
    Some(Client::new(base, PATIENCE, MAX_ANSWER_BYTES))
}

/// Sends `request` to `backend` and reads the answer, or says why that failed.
pub(crate) async fn ask<T: DeserializeOwned>(
    backend: &Client,
    request: RequestBuilder,
) -> Result<(StatusCode, T), String> {
    let origin = backend.origin();
    let reply = (backend.send(request).await)
        .map_err(|cause| format!("cannot reach agent_b at {origin}: {cause}"))?;
    let answer = serde_json::from_slice(&reply.body)
        .map_err(|_| format!("{origin} does not answer as agent_b does"))?;
    Ok((reply.status, answer))
}
