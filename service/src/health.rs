//! A health probe, for images that hold nothing but the agent. It starts every few seconds beside
//! the agent under load, so it reads one status line and needs no runtime or HTTP client.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

use anyhow::{Context, ensure};

const PATIENCE: Duration = Duration::from_secs(2);

/// How to tell that an agent is well.
#[derive(Clone, Copy, Debug)]
pub enum Probe {
    /// It answers `/healthz` there with 200.
    Healthz(SocketAddr),
    /// It takes a connection there. A request would be passed on to another service.
    Connect(SocketAddr),
}

impl Probe {
    pub(crate) fn run(self) -> anyhow::Result<()> {
        match self {
            Self::Healthz(addr) => ask_healthz(addr),
            Self::Connect(addr) => {
                TcpStream::connect_timeout(&crate::listener::reachable(addr), PATIENCE)
                    .map(drop)
                    .with_context(|| format!("no answer from {addr}"))
            }
        }
    }
}

fn ask_healthz(addr: SocketAddr) -> anyhow::Result<()> {
    const HEALTHY: [u8; 12] = *b"HTTP/1.1 200";
    let addr = crate::listener::reachable(addr);
    let ask = || {
        let mut stream = TcpStream::connect_timeout(&addr, PATIENCE)?;
        stream.set_read_timeout(Some(PATIENCE))?;
        let request = format!("GET /healthz HTTP/1.1\r\nhost: {addr}\r\nconnection: close\r\n\r\n");
        stream.write_all(request.as_bytes())?;
        let mut status = [0; HEALTHY.len()];
        stream.read_exact(&mut status).map(|()| status)
    };
    let status = ask().with_context(|| format!("no answer from {addr}"))?;
    ensure!(
        status == HEALTHY,
        "{addr} answered {}",
        status.escape_ascii()
    );
    Ok(())
}
