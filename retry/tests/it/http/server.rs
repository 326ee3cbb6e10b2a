//! An HTTP/1.1 server on a free loopback port that follows a script, misbehaviour included.

use std::collections::BTreeMap;
use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::watch;
use tokio::task::{JoinHandle, JoinSet};

/// What the server does once it has read a request.
#[derive(Clone, Debug)]
pub(crate) enum Reply {
    Whole {
        status: u16,
        headers: String,
        body: String,
    },
    /// Resets the connection.
    Reset,
    /// Closes the connection politely, without an answer.
    Close,
    /// Says nothing until the client hangs up.
    Silence,
    /// 200 and half of the promised body, then the connection ends.
    HalfBody,
    /// 503 with a body that goes on until the client hangs up.
    EndlessBody,
    /// A chunked body, with a pause after each chunk. It then stalls, unless the last is empty.
    Chunks {
        status: u16,
        content_type: &'static str,
        chunks: Vec<&'static str>,
    },
}

pub(crate) fn chunked(status: u16, content_type: &'static str, chunks: &[&'static str]) -> Reply {
    Reply::Chunks {
        status,
        content_type,
        chunks: chunks.to_vec(),
    }
}

pub(crate) fn events(chunks: &[&'static str]) -> Reply {
    chunked(200, "text/event-stream; charset=utf-8", chunks)
}

pub(crate) fn status(status: u16) -> Reply {
    Reply::Whole {
        status,
        headers: String::new(),
        body: String::new(),
    }
}

impl Reply {
    pub(crate) fn header(mut self, name: &str, value: &str) -> Self {
        if let Self::Whole { headers, .. } = &mut self {
            headers.push_str(&format!("{name}: {value}\r\n"));
        }
        self
    }

    pub(crate) fn body(mut self, text: &str) -> Self {
        if let Self::Whole { body, .. } = &mut self {
            text.clone_into(body);
        }
        self
    }
}

/// A request as it arrived.
#[derive(Clone, Debug)]
pub(crate) struct Seen {
    pub(crate) at: Instant,
    pub(crate) connection: usize,
    pub(crate) line: String,
    pub(crate) headers: BTreeMap<String, String>,
    pub(crate) body: Vec<u8>,
}

type Script = dyn Fn(usize, &Seen) -> Reply + Send + Sync;

struct Shared {
    script: Box<Script>,
    seen: Mutex<Vec<Seen>>,
    hang_ups: watch::Sender<usize>,
}

pub(crate) struct Server {
    address: SocketAddr,
    shared: Arc<Shared>,
    task: JoinHandle<()>,
}

/// A port that refuses connections, and that nobody else can take while this value lives.
pub(crate) struct ClosedPort(TcpSocket);

impl ClosedPort {
    pub(crate) fn new() -> Self {
        let socket = TcpSocket::new_v4().unwrap();
        socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
        Self(socket)
    }

    pub(crate) fn url(&self) -> String {
        format!("http://{}/", self.0.local_addr().unwrap())
    }

    pub(crate) fn listen(self) -> TcpListener {
        self.0.listen(1024).unwrap()
    }
}

impl Server {
    /// Gives the replies in order, and the last one from then on.
    pub(crate) fn start(replies: impl Into<Vec<Reply>>) -> Self {
        let replies = replies.into();
        Self::answering(move |index, _| replies[index.min(replies.len() - 1)].clone())
    }

    pub(crate) fn answering(
        script: impl Fn(usize, &Seen) -> Reply + Send + Sync + 'static,
    ) -> Self {
        let listener = ClosedPort::new().listen();
        let address = listener.local_addr().unwrap();
        let shared = Arc::new(Shared {
            script: Box::new(script),
            seen: Mutex::default(),
            hang_ups: watch::Sender::new(0),
        });
        let task = tokio::spawn(accept(listener, Arc::clone(&shared)));
        Self {
            address,
            shared,
            task,
        }
    }

    pub(crate) fn url(&self) -> String {
        format!("http://{}/", self.address)
    }

    pub(crate) fn seen(&self) -> Vec<Seen> {
        self.shared.seen.lock().unwrap().clone()
    }

    pub(crate) fn requests(&self) -> usize {
        self.shared.seen.lock().unwrap().len()
    }

    /// Waits until clients have hung up on this many silent or endless replies.
    pub(crate) async fn hung_up_on(&self, count: usize) {
        let mut hang_ups = self.shared.hang_ups.subscribe();
        let enough = hang_ups.wait_for(|&seen| seen >= count);
        let outcome = tokio::time::timeout(crate::PATIENCE, enough).await;
        assert!(outcome.is_ok(), "the client kept its connection open");
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn accept(listener: TcpListener, shared: Arc<Shared>) {
    let mut connections = JoinSet::new();
    while let Ok((stream, _)) = listener.accept().await {
        connections.spawn(serve(stream, connections.len(), Arc::clone(&shared)));
    }
}

async fn serve(stream: TcpStream, connection: usize, shared: Arc<Shared>) -> io::Result<()> {
    let mut stream = BufReader::new(stream);
    loop {
        let request = read_request(&mut stream, connection).await?;
        let reply = {
            let mut seen = shared.seen.lock().unwrap();
            let reply = (shared.script)(seen.len(), &request);
            seen.push(request);
            reply
        };
        let unfinished: &[u8] = match reply {
            Reply::Whole {
                status,
                headers,
                body,
            } => {
                let length = body.len();
                let head = format!("HTTP/1.1 {status} X\r\ncontent-length: {length}\r\n{headers}");
                stream
                    .write_all(format!("{head}\r\n{body}").as_bytes())
                    .await?;
                continue;
            }
            Reply::Reset => return stream.get_ref().set_zero_linger(),
            Reply::Close => return Ok(()),
            Reply::HalfBody => {
                let half = b"HTTP/1.1 200 X\r\ncontent-length: 8\r\n\r\nhalf";
                stream.write_all(half).await?;
                // Lets the client read the head first; a reset discards whatever is unread.
                tokio::time::sleep(crate::ms(30)).await;
                return stream.get_ref().set_zero_linger();
            }
            Reply::Chunks {
                status,
                content_type,
                chunks,
            } => {
                let fields = format!("content-type: {content_type}\r\ntransfer-encoding: chunked");
                let head = format!("HTTP/1.1 {status} X\r\n{fields}\r\n\r\n");
                stream.write_all(head.as_bytes()).await?;
                for chunk in &chunks {
                    let framed = format!("{:x}\r\n{chunk}\r\n", chunk.len());
                    stream.write_all(framed.as_bytes()).await?;
                    tokio::time::sleep(crate::ms(2)).await;
                }
                if chunks.last() == Some(&"") {
                    continue;
                }
                b""
            }
            Reply::Silence => b"",
            Reply::EndlessBody => b"HTTP/1.1 503 X\r\ntransfer-encoding: chunked\r\n\r\n1\r\nx\r\n",
        };
        stream.write_all(unfinished).await?;
        let ended = stream.read_to_end(&mut Vec::new()).await;
        shared.hang_ups.send_modify(|count| *count += 1);
        return ended.map(drop);
    }
}

async fn read_request(stream: &mut BufReader<TcpStream>, connection: usize) -> io::Result<Seen> {
    let line = read_line(stream).await?;
    let at = Instant::now();
    let mut headers = BTreeMap::new();
    while let Some((name, value)) = read_line(stream).await?.split_once(": ") {
        headers.insert(name.to_lowercase(), value.to_owned());
    }
    let length = headers.get("content-length");
    let mut body = vec![0; length.map_or(0, |length| length.parse().unwrap())];
    stream.read_exact(&mut body).await?;
    let mut more_chunks = headers.contains_key("transfer-encoding");
    while more_chunks {
        let mut chunk = vec![0; usize::from_str_radix(&read_line(stream).await?, 16).unwrap()];
        stream.read_exact(&mut chunk).await?;
        read_line(stream).await?;
        more_chunks = !chunk.is_empty();
        body.extend(chunk);
    }
    Ok(Seen {
        at,
        connection,
        line,
        headers,
        body,
    })
}

async fn read_line(stream: &mut BufReader<TcpStream>) -> io::Result<String> {
    let mut line = String::new();
    match stream.read_line(&mut line).await? {
        0 => Err(io::ErrorKind::UnexpectedEof.into()),
        _ => Ok(line.trim_end().to_owned()),
    }
}
