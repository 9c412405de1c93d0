//! A whole server as one machine: request handling on top of Zab.

use std::collections::BTreeMap;

use bytes::Bytes;
use serde::Serialize;
use zksim_history::{ServerEvent, ServerId, Time};
use zksim_store::{SnapshotChunks, SnapshotError, SnapshotLoader, Store};
use zksim_zab::{BATCH_BYTES, Durable, Effect, Effects, Entry, Snapshot, Zab};

use crate::{Proposal, ServerConfig, Service, ServiceTimer, ToHost, ToLog, Turn};

/// Something that a [`Replica`] does when a deadline comes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Timer {
    /// One of Zab's.
    Zab(zksim_zab::Timer),
    /// One of the leader's.
    Service(ServiceTimer),
}

/// A [`Service`] whose log is [`Zab`]. It adds no decision of its own.
///
/// Inputs go to either half, through [`Replica::with_service`] and [`Replica::with_zab`]. Call
/// [`Replica::flush`] when no more are at hand.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Replica {
    service: Service,
    zab: Zab,
    /// The state that each follower is being sent.
    snapshots: BTreeMap<ServerId, SnapshotChunks>,
    chunk_bytes: usize,
}

impl Replica {
    /// Starts from what is on disk, with every link down. `store` is the snapshot's state, and
    /// `zab` is [`ServerConfig::zab`] unless a model has adjusted it.
    pub fn new(
        config: &ServerConfig,
        zab: zksim_zab::Config,
        store: Store,
        durable: Durable,
        turn: &mut Turn,
    ) -> Self {
        assert_eq!((config.id, store.zxid()), (zab.id, durable.snapshot));
        let service = Service::new(config, store, turn);
        // Recovery synced whatever it read, including entries that were never reported as logged.
        if let Some(last) = durable.entries.last() {
            turn.events.emit(|| ServerEvent::Logged { zxid: last.zxid });
        }
        let zab = Zab::new(zab, durable, turn.now, &mut turn.from_zab);
        let chunk_bytes = config.snapshot_chunk_bytes.min(BATCH_BYTES);
        let mut replica = Self { service, zab, snapshots: BTreeMap::new(), chunk_bytes };
        replica.settle(turn);
        replica
    }

    /// The half that faces clients.
    pub fn service(&self) -> &Service {
        &self.service
    }

    /// The half that faces links and the disk.
    pub fn zab(&self) -> &Zab {
        &self.zab
    }

    /// Gives the service an input from a client or an operator.
    pub fn with_service<T>(
        &mut self,
        turn: &mut Turn,
        input: impl FnOnce(&mut Service, &mut Turn) -> T,
    ) -> T {
        let output = input(&mut self.service, turn);
        self.settle(turn);
        output
    }

    /// Gives Zab an input from a link or the disk.
    pub fn with_zab(&mut self, turn: &mut Turn, input: impl FnOnce(&mut Zab, Time, &mut Effects)) {
        input(&mut self.zab, turn.now, &mut turn.from_zab);
        self.settle(turn);
    }

    /// Sends the proposals made since the last flush, and gives an idle disk its next step.
    pub fn flush(&mut self, turn: &mut Turn) {
        self.with_zab(turn, Zab::flush);
    }

    /// The timers that are set, with their deadlines.
    pub fn timers(&self) -> impl Iterator<Item = (Timer, Time)> {
        let zab = self.zab.timers().map(|(timer, deadline)| (Timer::Zab(timer), deadline));
        zab.chain(self.service.timers().map(|(timer, deadline)| (Timer::Service(timer), deadline)))
    }

    /// Fires one of [`Replica::timers`], whether or not it is due.
    pub fn handle_timer(&mut self, timer: Timer, turn: &mut Turn) {
        match timer {
            Timer::Zab(timer) => {
                self.with_zab(turn, |zab, now, effects| zab.handle_timer(timer, now, effects))
            }
            Timer::Service(timer) => {
                self.with_service(turn, |service, turn| service.handle_timer(timer, turn))
            }
        }
    }

    /// When to call [`Replica::handle_deadline`]. It may change with every input.
    pub fn next_deadline(&self) -> Time {
        self.zab.next_deadline().min(self.service.next_timer().map_or(Time::NEVER, |(_, deadline)| deadline))
    }

    /// Fires the timers that are due. Zab's go first: a leader that has lost its quorum expires nobody.
    pub fn handle_deadline(&mut self, turn: &mut Turn) {
        self.with_zab(turn, Zab::handle_deadline);
        while let Some((timer, _)) = self.service.next_timer().filter(|&(_, deadline)| deadline <= turn.now) {
            self.handle_timer(Timer::Service(timer), turn);
        }
    }

    /// Passes what each half asks to the other, until neither has more to say.
    fn settle(&mut self, turn: &mut Turn) {
        loop {
            while let Some(request) = turn.to_log.pop_front() {
                self.pass_to_zab(request, &mut turn.from_zab);
            }
            let Some(effect) = turn.from_zab.pop_front() else { return };
            if let Err(reason) = self.perform(effect, turn) {
                turn.from_zab.clear();
                return turn.to_host.push_back(ToHost::Halt(reason));
            }
        }
    }

    fn pass_to_zab(&mut self, request: ToLog, effects: &mut Effects) {
        match request {
            // Zab is stepping down, which closes the connection that waits for this.
            ToLog::Propose(_) if self.zab.next_zxid().is_none() => {}
            ToLog::Propose(proposal) => _ = self.zab.propose(encode(&proposal), effects),
            ToLog::Ask(question) => self.zab.send_to_leader(encode(&question), effects),
            ToLog::Answer(follower, answer) => self.zab.send_to_follower(follower, encode(&answer), effects),
        }
    }

    fn perform(&mut self, effect: Effect, turn: &mut Turn) -> Result<(), String> {
        match effect {
            Effect::Send(peer, message) => turn.to_host.push_back(ToHost::Send(peer, message)),
            Effect::Disconnect(peer) => turn.to_host.push_back(ToHost::Disconnect(peer)),
            Effect::Disk(operation) => turn.to_host.push_back(ToHost::Disk(operation)),
            Effect::Report(event) => turn.events.emit(|| event),
            Effect::Deliver(Entry { zxid, payload }) => {
                let proposal: Proposal = postcard::from_bytes(&payload)
                    .map_err(|error| format!("log entry {zxid} is not a transaction: {error}"))?;
                self.service.handle_commit(zxid, &proposal, turn).map_err(|error| error.to_string())?;
            }
            Effect::Became(role) => self.service.take_role(role, turn),
            Effect::FromFollower(follower, data) | Effect::PingAnswered(follower, data) => {
                match postcard::from_bytes(&data) {
                    Ok(question) => self.service.handle_question(follower, question, turn),
                    Err(_) => self.drop_link(follower, turn),
                }
            }
            Effect::FromLeader(data) => {
                if let Ok(answer) = postcard::from_bytes(&data) {
                    self.service.handle_answer(answer, turn);
                } else if let Some(leader) = self.zab.nominee() {
                    self.drop_link(leader, turn);
                }
            }
            Effect::Pinged => {
                self.zab.answer_ping(encode(&self.service.take_contact_report()), &mut turn.from_zab)
            }
            Effect::FollowerLeft(follower) => {
                self.snapshots.remove(&follower);
                self.service.handle_follower_left(follower);
            }
            Effect::OpenSnapshot(follower, zxid) => {
                assert_eq!(zxid, self.service.store().zxid(), "a snapshot is of all that was delivered");
                self.snapshots.insert(follower, self.service.store().snapshot(self.chunk_bytes));
            }
            Effect::ReadSnapshot(follower) => {
                let chunk = self.snapshots.get_mut(&follower).and_then(Iterator::next);
                if chunk.is_none() {
                    self.snapshots.remove(&follower);
                }
                self.zab.handle_snapshot_chunk(follower, chunk, &mut turn.from_zab);
            }
            Effect::Restore(snapshot) => {
                let store =
                    load(&snapshot).map_err(|error| format!("cannot use the leader's state: {error}"))?;
                self.service.restore(store, turn);
            }
        }
        Ok(())
    }

    fn drop_link(&mut self, peer: ServerId, turn: &mut Turn) {
        turn.to_host.push_back(ToHost::Disconnect(peer));
        self.zab.handle_link_down(peer, turn.now, &mut turn.from_zab);
    }
}

fn encode(value: &impl Serialize) -> Bytes {
    postcard::to_allocvec(value).expect("memory takes any bytes").into()
}

fn load(snapshot: &Snapshot) -> Result<Store, SnapshotError> {
    let mut loader = SnapshotLoader::default();
    snapshot.chunks.iter().try_for_each(|chunk| loader.push(chunk))?;
    loader.finish(snapshot.zxid)
}
