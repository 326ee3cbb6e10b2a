//! An HTTP/2 server that writes its own frames, so that it can send what h2 would not.

use std::io;
use std::sync::{Arc, Mutex};

use h2::Reason;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::http::server::ClosedPort;

const DATA: u8 = 0;
const HEADERS: u8 = 1;
const RST_STREAM: u8 = 3;
const SETTINGS: u8 = 4;
const PING: u8 = 6;
const GOAWAY: u8 = 7;

const ACK: u8 = 1;
const END_STREAM: u8 = 1;
const END_HEADERS: u8 = 4;

/// `:status: 200` in HPACK's static table.
const OK: &[u8] = &[0x88];

/// What the server does once it has read a whole request.
#[derive(Clone, Copy, Debug)]
pub(super) enum Act {
    Answer,
    Reset(Reason),
    /// Sends a response's head first.
    ResetLate(Reason),
    /// Sends GOAWAY with a last stream below this one, and hangs up.
    Disown(Reason),
    /// Sends GOAWAY with this stream as the last, and hangs up.
    Abandon(Reason),
    /// Sends a frame that no connection may carry.
    Garble,
    /// Keeps the connection open, and never writes to it again.
    GoSilent,
}

pub(super) struct Server {
    pub(super) url: String,
    /// The connection that each request came on.
    seen: Arc<Mutex<Vec<usize>>>,
}

impl Server {
    /// Acts in order, and in the last way from then on.
    pub(super) fn start(acts: impl Into<Arc<[Act]>>) -> Self {
        let (acts, port) = (acts.into(), ClosedPort::new());
        let (url, listener) = (port.url(), port.listen());
        let seen = Arc::<Mutex<Vec<usize>>>::default();
        let noted = Arc::clone(&seen);
        tokio::spawn(async move {
            for connection in 0.. {
                let (socket, _) = listener.accept().await.unwrap();
                let (acts, seen) = (Arc::clone(&acts), Arc::clone(&noted));
                tokio::spawn(serve(socket, move || {
                    let mut seen = seen.lock().unwrap();
                    seen.push(connection);
                    acts[seen.len().min(acts.len()) - 1]
                }));
            }
        });
        Self { url, seen }
    }

    pub(super) fn connections(&self) -> Vec<usize> {
        self.seen.lock().unwrap().clone()
    }
}

fn frame(kind: u8, flags: u8, stream: u32, payload: &[u8]) -> Vec<u8> {
    let length = u32::try_from(payload.len()).unwrap().to_be_bytes();
    [&length[1..], &[kind, flags], &stream.to_be_bytes(), payload].concat()
}

async fn serve(mut socket: TcpStream, next_act: impl Fn() -> Act) -> io::Result<()> {
    let mut preface = [0; 24];
    socket.read_exact(&mut preface).await?;
    socket.write_all(&frame(SETTINGS, 0, 0, &[])).await?;
    loop {
        let [a, b, c, kind] = socket.read_u32().await?.to_be_bytes();
        let (flags, stream) = (socket.read_u8().await?, socket.read_u32().await?);
        let mut payload = vec![0; u32::from_be_bytes([0, a, b, c]) as usize];
        socket.read_exact(&mut payload).await?;
        match kind {
            SETTINGS if flags != ACK => socket.write_all(&frame(SETTINGS, ACK, 0, &[])).await?,
            PING => socket.write_all(&frame(PING, ACK, 0, &payload)).await?,
            HEADERS | DATA if flags & END_STREAM != 0 => {
                let act = next_act();
                socket.write_all(&act.frames(stream)).await?;
                match act {
                    Act::Disown(_) | Act::Abandon(_) => break socket.shutdown().await?,
                    Act::GoSilent => break,
                    _ => {}
                }
            }
            _ => {}
        }
    }
    // Closing with bytes unread would reset the connection, and could lose the last frame.
    socket.read_to_end(&mut Vec::new()).await.map(drop)
}

impl Act {
    fn frames(self, stream: u32) -> Vec<u8> {
        let code = |reason| u32::from(reason).to_be_bytes();
        let reset = |reason| frame(RST_STREAM, 0, stream, &code(reason));
        let go_away =
            |last: u32, reason| frame(GOAWAY, 0, 0, &[last.to_be_bytes(), code(reason)].concat());
        match self {
            Self::Answer => frame(HEADERS, END_HEADERS | END_STREAM, stream, OK),
            Self::Reset(reason) => reset(reason),
            Self::ResetLate(reason) => {
                [frame(HEADERS, END_HEADERS, stream, OK), reset(reason)].concat()
            }
            Self::Disown(reason) => go_away(stream.saturating_sub(2), reason),
            Self::Abandon(reason) => go_away(stream, reason),
            Self::Garble => frame(DATA, 0, 0, b"on no stream"),
            Self::GoSilent => Vec::new(),
        }
    }
}
