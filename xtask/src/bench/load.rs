//! A pipelining client that is light enough not to be the limit: it encodes each request once, and
//! reads only the header of each reply.

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use bytes::{Buf, BytesMut};
use hdrhistogram::Histogram;
use serde::Serialize;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::task::JoinSet;
use tokio::time::timeout;
use zksim_wire::{Acl, Create, CreateMode, Request, Xid, whole_frames};

use crate::peers::{Connection, PATIENCE};

/// What each request does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Operation {
    /// Read the client's own node
    Get,
    /// Set its data
    Set,
    /// Add a sequential child to it
    Create,
}

/// Load running servers and print one JSON line. It leaves its /load-* nodes behind
#[derive(Clone, Debug, clap::Args)]
pub struct Load {
    /// The servers, which the clients take in turn
    #[arg(value_name = "IP:PORT,...", value_delimiter = ',', required = true)]
    pub servers: Vec<SocketAddr>,
    /// What each request does
    #[arg(long = "op", default_value = "get")]
    pub operation: Operation,
    /// Sessions, each with a connection and a node of its own
    #[arg(long, default_value_t = 8, value_parser = clap::value_parser!(u32).range(1..=100_000))]
    pub clients: u32,
    /// Requests that each client keeps unanswered
    #[arg(long, default_value_t = 64, value_parser = clap::value_parser!(u32).range(1..=100_000))]
    pub in_flight: u32,
    /// The size of a node's data
    #[arg(long, default_value_t = 100, value_parser = clap::value_parser!(u32).range(..=1_000_000))]
    pub bytes: u32,
    /// How long to send for
    #[arg(long = "for", default_value = "3s", value_parser = humantime::parse_duration)]
    pub duration: Duration,
    /// Stop sooner, once this many requests have been sent
    #[arg(long)]
    pub max_operations: Option<u64>,
}

/// What a load achieved. Every operation counted has succeeded.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Outcome {
    pub operation: Operation,
    pub operations: u64,
    pub seconds: f64,
    pub operations_per_second: f64,
    pub p50_millis: f64,
    pub p99_millis: f64,
    pub max_millis: f64,
}

impl Operation {
    pub fn name(self) -> &'static str {
        match self {
            Self::Get => "get",
            Self::Set => "set",
            Self::Create => "create",
        }
    }
}

impl Load {
    /// Eight clients with 64 requests in flight each, on 100 bytes of data.
    pub fn pipelined(servers: &[SocketAddr], operation: Operation, duration: Duration) -> Self {
        let servers = servers.to_vec();
        Self { servers, operation, clients: 8, in_flight: 64, bytes: 100, duration, max_operations: None }
    }

    /// One request at a time, to the first server.
    pub fn single(servers: &[SocketAddr], operation: Operation, duration: Duration) -> Self {
        Self { clients: 1, in_flight: 1, ..Self::pipelined(servers, operation, duration) }
    }

    /// Like [`Load::pipelined`], for a number of requests.
    pub fn counted(servers: &[SocketAddr], operation: Operation, count: u32) -> Self {
        Self { max_operations: Some(count.into()), ..Self::pipelined(servers, operation, Duration::MAX) }
    }

    /// Times from the first request to the last reply. To warm a server up, run it twice.
    pub async fn run(&self) -> Result<Outcome> {
        let mut prepared = Vec::new();
        for &server in self.servers.iter().cycle().take(self.clients as usize) {
            prepared.push(self.prepare(server).await.with_context(|| format!("cannot use {server}"))?);
        }

        let (started, mut clients) = (Instant::now(), JoinSet::new());
        let (total, count) = (self.max_operations.unwrap_or(u64::MAX), u64::from(self.clients));
        for (index, (connection, request)) in (0..).zip(prepared) {
            let quota = total / count + u64::from(index < total % count);
            clients.spawn(drive(connection, request, self.in_flight as usize, quota, started, self.duration));
        }
        let mut nanos = Histogram::<u64>::new(3)?;
        while let Some(latencies) = clients.join_next().await {
            nanos.add(latencies??)?;
        }

        let seconds = started.elapsed().as_secs_f64();
        let millis = |quantile| nanos.value_at_quantile(quantile) as f64 / 1e6;
        Ok(Outcome {
            operation: self.operation,
            operations: nanos.len(),
            seconds,
            operations_per_second: nanos.len() as f64 / seconds,
            p50_millis: millis(0.5),
            p99_millis: millis(0.99),
            max_millis: millis(1.0),
        })
    }

    /// A session, its node, and the request that it will repeat.
    async fn prepare(&self, server: SocketAddr) -> Result<(Connection, Request)> {
        let mut connection = Connection::open(server).await?;
        let path = format!("/load-{}", connection.session.session);
        let data = Some(vec![b'x'; self.bytes as usize].into());
        let create =
            |path: &str, mode| Request::Create(Create::new(path.into(), data.clone(), Acl::open(), mode));
        connection.call(create(&path, CreateMode::Persistent)).await?.result?;
        let request = match self.operation {
            Operation::Get => Request::GetData { path: path.into(), watch: false },
            Operation::Set => Request::SetData { path: path.into(), data, version: zksim_wire::ANY_VERSION },
            Operation::Create => create(&format!("{path}/n"), CreateMode::PersistentSequential),
        };
        Ok((connection, request))
    }
}

/// Keeps the pipeline full, and returns each request's latency in nanoseconds.
async fn drive(
    connection: Connection,
    request: Request,
    in_flight: usize,
    mut quota: u64,
    started: Instant,
    duration: Duration,
) -> Result<Histogram<u64>> {
    let (mut stream, mut latencies) = (connection.into_stream(), Histogram::new(3)?);
    let (mut reader, mut writer) = stream.split();
    let (mut template, mut outgoing, mut incoming) = (BytesMut::new(), BytesMut::new(), BytesMut::new());
    request.encode(0, &mut template);
    let (mut unanswered, mut xid): (VecDeque<(Xid, Instant)>, Xid) = Default::default();
    loop {
        let (now, mut used) = (Instant::now(), 0);
        for mut frame in whole_frames(&incoming) {
            used += frame.len();
            let (_length, answered, _zxid, error) =
                (frame.try_get_i32()?, frame.try_get_i32()?, frame.try_get_i64()?, frame.try_get_i32()?);
            let (asked, sent) = unanswered.pop_front().context("a reply came that nobody asked for")?;
            ensure!(
                (answered, error) == (asked, 0),
                "request #{asked} got reply #{answered} with error {error}"
            );
            latencies.record((now - sent).as_nanos() as u64)?;
        }
        incoming.advance(used);

        while unanswered.len() < in_flight && quota > 0 && now - started < duration {
            // Negative xids are reserved.
            (xid, quota) = (xid % Xid::MAX + 1, quota - 1);
            template[4..8].copy_from_slice(&xid.to_be_bytes());
            outgoing.extend_from_slice(&template);
            unanswered.push_back((xid, now));
        }
        if unanswered.is_empty() {
            return Ok(latencies);
        }

        // Reading goes on while writing waits, or a server that pushes back would deadlock us.
        incoming.reserve(64 << 10);
        tokio::select! {
            biased;
            written = writer.write_buf(&mut outgoing), if !outgoing.is_empty() => drop(written?),
            read = timeout(PATIENCE, reader.read_buf(&mut incoming)) => {
                ensure!(read.context("the server is silent")?? > 0, "the server hung up");
            }
        }
    }
}
