//! A listening socket that can take a burst.

use std::io;
use std::net::SocketAddr;

use tokio::net::{TcpListener, TcpSocket};

/// With a short backlog, a burst's surplus connections are sent again after 1 s, which looks just
/// like a wave of retries. The kernel lowers this to its own limit.
const BACKLOG: u32 = 65_535;

/// A bound socket.
#[derive(Debug)]
pub struct Listener {
    pub(crate) socket: TcpListener,
    addr: SocketAddr,
}

/// An address could not be listened on.
#[derive(Debug, thiserror::Error)]
#[error("cannot listen on {addr}: {cause}{}", remedy(.cause))]
pub struct ListenError {
    addr: SocketAddr,
    cause: io::Error,
}

fn remedy(cause: &io::Error) -> &'static str {
    match cause.kind() {
        io::ErrorKind::AddrInUse => "; stop the program that has the port, or choose another",
        io::ErrorKind::AddrNotAvailable => "; it is not an address of this machine",
        _ => "",
    }
}

impl Listener {
    /// Listens on `addr`, where port 0 means any free port. Call it inside a tokio runtime.
    ///
    /// # Errors
    ///
    /// If the address is taken, forbidden or not this machine's.
    pub fn bind(addr: SocketAddr) -> Result<Self, ListenError> {
        crate::descriptors::raise_limit();
        Self::open(addr).map_err(|cause| ListenError { addr, cause })
    }

    /// Listens on a free loopback port.
    ///
    /// # Errors
    ///
    /// If the process can open no socket.
    pub fn loopback() -> Result<Self, ListenError> {
        Self::bind(([127, 0, 0, 1], 0).into())
    }

    fn open(addr: SocketAddr) -> io::Result<Self> {
        let socket = match addr {
            SocketAddr::V4(_) => TcpSocket::new_v4()?,
            SocketAddr::V6(_) => TcpSocket::new_v6()?,
        };
        // This lets a restart take its port back at once. On Windows it would let two share it.
        socket.set_reuseaddr(cfg!(unix))?;
        socket.bind(addr)?;
        let socket = socket.listen(BACKLOG)?;
        let addr = socket.local_addr()?;
        Ok(Self { socket, addr })
    }

    /// The address, with the port that it really has.
    pub fn addr(&self) -> SocketAddr {
        self.addr
    }

    /// The address at which this machine reaches the listener.
    pub fn reachable_addr(&self) -> SocketAddr {
        reachable(self.addr)
    }
}

pub(crate) fn reachable(mut addr: SocketAddr) -> SocketAddr {
    if addr.ip().is_unspecified() {
        addr.set_ip(match addr {
            SocketAddr::V4(_) => std::net::Ipv4Addr::LOCALHOST.into(),
            SocketAddr::V6(_) => std::net::Ipv6Addr::LOCALHOST.into(),
        });
    }
    addr
}
