//! Plays a script on one server, and puts what it hears in terms that any server would share.

use std::net::SocketAddr;

use anyhow::{Context, Result, ensure};
use zksim_host::Env;
use zksim_models::reference::in_order;
use zksim_wire::{
    Acl, ConnectRequest, Create, CreateMode, OpResult, Password, Path, Reply, Request, Response, SessionId,
    Stat, WatchEvent, Zxid, xid,
};

use super::script::{Action, SESSIONS, Step};
use crate::peers::{Connection, eventually};

/// One frame from the server, or its hanging up.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Heard {
    Reply(Reply),
    /// With the session that got it.
    Event(usize, WatchEvent),
    Handshake {
        timeout_millis: i32,
        session: SessionId,
    },
    HungUp,
}

/// What was heard during each step. All the sessions are on one `server`, so that none lags.
pub(super) async fn play(
    [server, leader]: [SocketAddr; 2],
    root: &str,
    steps: &[Step],
) -> Result<Vec<Vec<Heard>>> {
    let mut leader = Connection::open(leader).await?;
    let mut player = Player::start(server, root).await?;
    let mut transcript = Vec::new();
    for (index, step) in steps.iter().enumerate() {
        player.perform(step).await.with_context(|| format!("in step {index} under {root}"))?;
        transcript.push(std::mem::take(&mut player.heard));
        // A follower can answer before its leader has applied the write, and so has the new ACL.
        if matches!(&step.action, Action::Send(sent) if matches!(sent[..], [.., Request::SetAcl { .. }])) {
            eventually("the leader to apply a setACL", async || {
                Ok((leader.call(Request::Ping).await?.zxid >= player.last_zxid).then_some(()))
            })
            .await?;
        }
    }
    leader.call(Request::CloseSession).await?;
    for session in 0..SESSIONS {
        player.exchange(session, &[Request::CloseSession]).await?;
    }
    Ok(transcript)
}

struct Player {
    address: SocketAddr,
    connections: Vec<Connection>,
    heard: Vec<Heard>,
    /// Session ids become their place here, from 1.
    sessions: Vec<SessionId>,
    /// Zxids are counted from the creation of the script's root, which is 1.
    first_zxid: Zxid,
    last_zxid: Zxid,
    start_millis: i64,
}

impl Player {
    async fn start(address: SocketAddr, root: &str) -> Result<Self> {
        let start_millis = Env::tokio().wall_millis();
        let mut connections = Vec::new();
        for _ in 0..SESSIONS {
            connections.push(Connection::open(address).await?);
        }
        let create = Create::new(root.into(), None, Acl::open(), CreateMode::Persistent);
        let Reply { zxid, result, .. } = connections[0].call(Request::Create(create)).await?;
        result?;
        let sessions = connections.iter().map(|connection| connection.session.session).collect();
        Ok(Self {
            address,
            connections,
            heard: Vec::new(),
            sessions,
            first_zxid: zxid,
            last_zxid: zxid,
            start_millis,
        })
    }

    async fn perform(&mut self, &Step { session, ref action }: &Step) -> Result<()> {
        match action {
            Action::Send(requests) => {
                let mut requests = requests.clone();
                for request in &mut requests {
                    if let Request::SetWatches(watches) = request {
                        watches.since = Zxid(self.last_zxid.0 - watches.since.0);
                    }
                }
                self.exchange(session, &requests).await?;
            }
            Action::SendBytes(bytes) => {
                self.connections[session].send_bytes(bytes).await;
                self.listen(session, 1).await?;
            }
            Action::Reconnect => {
                self.exchange(session, &[Request::Ping]).await?;
                self.resume(session).await?;
            }
            Action::Replace => self.replace(session).await?,
            Action::GuessPassword => {
                self.shake_hands(ConnectRequest { password: Password([7; 16]), ..self.resumption(session) })
                    .await?;
            }
            Action::ComeFromTheFuture => {
                let last_zxid_seen = Zxid(self.last_zxid.0 + 1000);
                self.shake_hands(ConnectRequest { last_zxid_seen, ..Connection::NEW_SESSION }).await?;
            }
            &Action::Negotiate(timeout_millis) => {
                let opened =
                    self.shake_hands(ConnectRequest { timeout_millis, ..Connection::NEW_SESSION }).await?;
                opened.context("no session")?.call(Request::CloseSession).await?;
            }
        }
        if self.heard.last() == Some(&Heard::HungUp) {
            self.resume(session).await?;
        }
        Ok(())
    }

    async fn replace(&mut self, session: usize) -> Result<()> {
        self.ping_all().await?;
        self.exchange(session, &[Request::CloseSession]).await?;
        self.shake_hands(self.resumption(session)).await?;
        self.connections[session] = self.shake_hands(Connection::NEW_SESSION).await?.context("no session")?;
        self.ping_all().await?;
        // A session's nodes go in no particular order.
        for events in self.heard.split_mut(|heard| !matches!(heard, Heard::Event(..))) {
            events.sort_by_cached_key(|event| format!("{event:?}"));
        }
        Ok(())
    }

    async fn ping_all(&mut self) -> Result<()> {
        for session in 0..SESSIONS {
            self.exchange(session, &[Request::Ping]).await?;
        }
        Ok(())
    }

    fn resumption(&self, session: usize) -> ConnectRequest {
        let open = &self.connections[session].session;
        let last_zxid_seen = self.last_zxid;
        ConnectRequest {
            session: open.session,
            password: open.password,
            last_zxid_seen,
            ..Connection::NEW_SESSION
        }
    }

    async fn resume(&mut self, session: usize) -> Result<()> {
        let resumed = self.shake_hands(self.resumption(session)).await?;
        self.connections[session] = resumed.context("the server hung up on a live session")?;
        ensure!(!self.connections[session].session.is_expired(), "a live session was refused");
        Ok(())
    }

    async fn shake_hands(&mut self, request: ConnectRequest) -> Result<Option<Connection>> {
        let connection = Connection::shake_hands(self.address, &request).await?;
        let heard = connection.as_ref().map_or(Heard::HungUp, |Connection { session: answer, .. }| {
            if request.session == SessionId::NONE {
                self.sessions.push(answer.session);
            }
            Heard::Handshake {
                timeout_millis: answer.timeout_millis,
                session: self.map_session(answer.session),
            }
        });
        self.heard.push(heard);
        Ok(connection)
    }

    async fn exchange(&mut self, session: usize, requests: &[Request]) -> Result<()> {
        self.connections[session].send(requests).await;
        self.listen(session, requests.len()).await
    }

    async fn listen(&mut self, session: usize, mut replies: usize) -> Result<()> {
        while replies > 0 {
            let heard = match self.connections[session].receive().await? {
                Some(Reply {
                    xid: xid::NOTIFICATION,
                    zxid: Zxid(-1),
                    result: Ok(Response::Notification(event)),
                }) => Heard::Event(session, WatchEvent { path: map_echo(&event.path), ..event }),
                Some(Reply { xid, zxid, result }) => {
                    replies -= 1;
                    self.last_zxid = self.last_zxid.max(zxid);
                    let result = result.map(|response| self.map_response(response));
                    Heard::Reply(Reply { xid, zxid: self.map_zxid(zxid), result })
                }
                None => {
                    replies = 0;
                    Heard::HungUp
                }
            };
            self.heard.push(heard);
        }
        Ok(())
    }

    /// Counting keeps the gaps, so the servers must also agree on what uses a zxid up.
    fn map_zxid(&self, zxid: Zxid) -> Zxid {
        if zxid >= self.first_zxid { Zxid(zxid.0 - self.first_zxid.0 + 1) } else { zxid }
    }

    fn map_session(&self, session: SessionId) -> SessionId {
        let place = self.sessions.iter().position(|known| *known == session);
        place.map_or(session, |place| SessionId(place as i64 + 1))
    }

    fn map_stat(&self, stat: &mut Stat) {
        for zxid in [&mut stat.czxid, &mut stat.mzxid, &mut stat.pzxid] {
            *zxid = self.map_zxid(*zxid);
        }
        // Any time during the script is as good as another.
        let during = self.start_millis..=Env::tokio().wall_millis();
        for time in [&mut stat.ctime, &mut stat.mtime].into_iter().filter(|time| during.contains(time)) {
            *time = 1;
        }
        stat.ephemeral_owner = self.map_session(stat.ephemeral_owner);
    }

    fn map_response(&self, mut response: Response) -> Response {
        match &mut response {
            Response::Created { stat: Some(stat), .. }
            | Response::Stat(stat)
            | Response::Data { stat, .. }
            | Response::Children { stat: Some(stat), .. } => self.map_stat(stat),
            Response::Acl { acl, stat } => {
                self.map_stat(stat);
                // An ACL keeps its order, except that `auth` stands for the caller's digests in any.
                let mut entries = acl.to_vec();
                let is_same_grant = |one: &Acl, next: &Acl| {
                    one.permissions == next.permissions && one.identity.scheme == next.identity.scheme
                };
                entries.chunk_by_mut(is_same_grant).for_each(<[Acl]>::sort);
                *acl = entries.into();
                return response;
            }
            Response::Synced(path) => *path = map_echo(path),
            Response::Multi(results) => {
                for result in results {
                    if let OpResult::Created { stat: Some(stat), .. }
                    | OpResult::DataSet(stat)
                    | OpResult::Data { stat, .. } = result
                    {
                        self.map_stat(stat);
                    }
                }
            }
            _ => {}
        }
        in_order(response)
    }
}

/// ZooKeeper echoes a character past U+FFFF, which no node's path can have, as six bytes that are not UTF-8.
fn map_echo(path: &str) -> Path {
    path.replace(|character| character > '\u{ffff}', &"\u{fffd}".repeat(6)).into()
}
