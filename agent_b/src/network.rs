//! Which services one process serves, and where it finds those that they call.

use anyhow::ensure;
use stormbreak_caller::Addresses;
use stormbreak_service::Listener;

use crate::config::Config;

/// A listener for each service that is served here, and the addresses of all that are known.
#[derive(Debug)]
pub struct Network {
    pub(crate) listeners: Vec<(usize, Listener)>,
    pub(crate) addresses: Addresses,
}

/// The addresses of every service that the one of a [`Config`] calls.
#[derive(Clone, Debug)]
pub struct Peers(Addresses);

impl Peers {
    /// Reads the values of `--peer`.
    ///
    /// # Errors
    ///
    /// If one makes no sense, or a service that is called has none.
    pub fn parse(values: &[String], config: &Config) -> anyhow::Result<Self> {
        let addresses = Addresses::parse(values, &config.topology)?;
        let name = |service: usize| &config.topology.services[service].name;
        for callee in config.callees(config.service) {
            let (from, to) = (name(config.service), name(callee));
            ensure!(
                addresses.get(callee).is_some(),
                "`{from}` calls `{to}`, so it needs --peer {to}=URL"
            );
        }
        Ok(Self(addresses))
    }
}

impl Network {
    /// The service of `config` alone, on `listener`.
    pub fn of_one(listener: Listener, config: &Config, peers: Peers) -> Self {
        Self {
            listeners: vec![(config.service, listener)],
            addresses: peers.0,
        }
    }

    /// The service of `config` on `listener`, and each other on a free loopback port.
    ///
    /// # Errors
    ///
    /// If the process can open no more sockets.
    pub fn of_all(listener: Listener, config: &Config) -> anyhow::Result<Self> {
        let mut listeners = vec![(config.service, listener)];
        for service in (0..config.topology.services.len()).filter(|&it| it != config.service) {
            listeners.push((service, Listener::loopback()?));
        }
        let mut addresses = Addresses::default();
        for (service, listener) in &listeners {
            addresses.set(*service, Addresses::url_of(listener.reachable_addr())?);
        }
        Ok(Self {
            listeners,
            addresses,
        })
    }

    /// Where the services are.
    pub fn addresses(&self) -> &Addresses {
        &self.addresses
    }
}
