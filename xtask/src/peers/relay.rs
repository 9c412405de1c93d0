//! Relays between servers, which can go silent as a cut cable does.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{AbortHandle, JoinSet};

/// Passes connections on to one address, until it is cut or dropped.
pub(super) struct Relay {
    pub(super) address: SocketAddr,
    is_cut: Arc<AtomicBool>,
    task: AbortHandle,
}

impl Relay {
    pub(super) async fn to(target: SocketAddr) -> Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let (address, is_cut) = (listener.local_addr()?, Arc::<AtomicBool>::default());
        let shared = is_cut.clone();
        let task = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((near, _)) = listener.accept().await {
                connections.spawn(join(near, target, shared.clone()));
            }
        });
        Ok(Self { address, is_cut, task: task.abort_handle() })
    }

    /// From now on nothing passes, not even a close.
    pub(super) fn cut(&self) {
        self.is_cut.store(true, Ordering::SeqCst);
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn join(mut near: TcpStream, target: SocketAddr, is_cut: Arc<AtomicBool>) -> std::io::Result<()> {
    stall_if(&is_cut).await;
    let mut far = TcpStream::connect(target).await?;
    near.set_nodelay(true)?;
    far.set_nodelay(true)?;
    let ((from_near, to_near), (from_far, to_far)) = (near.split(), far.split());
    tokio::select! {
        biased;
        ended = pass(from_near, to_far, &is_cut) => ended,
        ended = pass(from_far, to_near, &is_cut) => ended,
    }
}

async fn pass(mut from: ReadHalf<'_>, mut to: WriteHalf<'_>, is_cut: &AtomicBool) -> std::io::Result<()> {
    let mut buffer = vec![0; 16 << 10];
    loop {
        let read = from.read(&mut buffer).await;
        stall_if(is_cut).await;
        match read? {
            0 => return Ok(()),
            length => to.write_all(&buffer[..length]).await?,
        }
    }
}

async fn stall_if(is_cut: &AtomicBool) {
    if is_cut.load(Ordering::SeqCst) {
        std::future::pending::<()>().await;
    }
}
