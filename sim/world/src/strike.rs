//! Putting faults in force and lifting them.

use std::sync::Arc;
use std::task::Waker;

use madsim::runtime::Handle;
use zksim_faults::{Blow, Cue, Kind};
use zksim_history::{NodeId, WorldEvent};

use crate::process::Life;
use crate::state::{Chore, State};

impl State {
    pub fn carry_out(&mut self, cue: Cue) {
        match cue {
            Cue::Begin(blow) => {
                let (index, kind, description) = (blow.index, blow.rule.kind.name(), blow.to_string());
                self.record(None, WorldEvent::FaultBegan { index, kind, description }.into());
                self.links.impose(index, blow.rule.clone());
                self.strike_connections(&blow);
                blow.rule.targets.iter().for_each(|target| self.strike(&blow, self.index_of(*target)));
                if !blow.rule.kind.lasts() || blow.rule.peers.is_empty() {
                    self.links.lift(index);
                }
                self.note_cut_off_clients(&blow);
            }
            Cue::End(blow) => {
                self.record(None, WorldEvent::FaultEnded { index: blow.index }.into());
                self.links.lift(blow.index);
                self.spare_connections(&blow);
                blow.rule.targets.iter().for_each(|target| self.spare(&blow, self.index_of(*target)));
                self.release_held_packets();
                self.note_cut_off_clients(&blow);
            }
        }
    }

    fn strike(&mut self, blow: &Blow, index: usize) {
        let process = &mut self.processes[index];
        let step_millis = blow.rule.by.as_millis() as i64;
        match blow.rule.kind {
            Kind::Kill | Kind::PowerLoss => {
                let loses_power = blow.rule.kind == Kind::PowerLoss;
                process.kills += 1;
                process.outages += u32::from(loses_power);
                if let (NodeId::Client(client), None) = (process.id, blow.lasts) {
                    self.working.remove(&client);
                }
                if let Some(drive) = process.drive.as_mut().filter(|_| loses_power) {
                    drive.lose_power();
                }
                self.stop(index);
            }
            Kind::Restart => {
                self.stop(index);
                self.start(index);
            }
            Kind::Pause => {
                process.pauses += 1;
                self.update_pause(index);
            }
            Kind::SlowDisk | Kind::StalledDisk | Kind::DiskFull | Kind::DiskError => {
                self.drive(index).afflict(blow)
            }
            Kind::FastClock => process.clock.drift_ppm = blow.ppm as i32,
            Kind::SlowClock => process.clock.drift_ppm = -(blow.ppm as i32),
            Kind::ClockForward => process.clock.wall_step_millis += step_millis,
            Kind::ClockBack => process.clock.wall_step_millis -= step_millis,
            Kind::ExpireSession => {
                let roster = self.director.roster();
                if let NodeId::Client(client) = process.id
                    && let Some((leader, session)) = roster.leader().zip(roster.session_of(client))
                {
                    self.add_chore(Chore::Expire(leader, session));
                }
            }
            _ => {}
        }
    }

    fn spare(&mut self, blow: &Blow, index: usize) {
        let process = &mut self.processes[index];
        match blow.rule.kind {
            // A client that was killed with no `for` stays dead, so that its session has to expire.
            Kind::Kill | Kind::PowerLoss => {
                process.outages -= u32::from(blow.rule.kind == Kind::PowerLoss);
                if !process.is_client() || blow.lasts.is_some() {
                    process.kills -= 1;
                    self.start(index);
                }
            }
            Kind::Pause => {
                process.pauses -= 1;
                self.update_pause(index);
            }
            Kind::SlowDisk | Kind::StalledDisk | Kind::DiskFull | Kind::DiskError => {
                self.drive(index).relieve(blow);
                self.start(index);
            }
            _ => {}
        }
    }

    /// Starts the process, unless it runs already or a fault keeps it down.
    pub fn start(&mut self, index: usize) {
        let process = &mut self.processes[index];
        if process.life.is_some() || process.kills > 0 {
            return;
        }
        let life = Arc::new(Life::new(index, Handle::current().create_node().build()));
        process.life = Some(life.clone());
        if let NodeId::Client(client) = process.id {
            self.working.insert(client);
        }
        self.add_chore(Chore::Boot(life));
        self.record(Some(index), WorldEvent::Started.into());
        self.update_pause(index);
    }

    pub fn stop(&mut self, index: usize) {
        let process = &mut self.processes[index];
        let silently = process.outages > 0;
        let life = process.life.take();
        if let Some(drive) = &mut process.drive {
            drive.locked.clear();
        }
        if let Some(life) = &life {
            life.end();
            process.parked.drain(..).for_each(Waker::wake);
        }
        self.close_sockets_of(index, silently);
        if let Some(life) = life {
            self.add_chore(Chore::Bury(life));
            self.record(Some(index), WorldEvent::Stopped.into());
        }
    }

    fn update_pause(&mut self, index: usize) {
        let process = &mut self.processes[index];
        let paused = process.pauses > 0;
        if process.life.as_ref().is_some_and(|life| life.set_paused(paused)) {
            process.parked.drain(..).for_each(Waker::wake);
            self.record(Some(index), if paused { WorldEvent::Paused } else { WorldEvent::Resumed }.into());
        }
    }

    fn note_cut_off_clients(&mut self, blow: &Blow) {
        if !matches!(blow.rule.kind, Kind::Partition | Kind::Isolate) {
            return;
        }
        for node in blow.rule.targets.union(&blow.rule.peers).filter(|node| matches!(node, NodeId::Client(_)))
        {
            let is_cut =
                |server| self.links.passage(server, *node).cut && self.links.passage(*node, server).cut;
            let cut_off = self.director.roster().servers().all(is_cut);
            let index = self.index_of(*node);
            if std::mem::replace(&mut self.processes[index].cut_off, cut_off) != cut_off {
                self.record(
                    Some(index),
                    if cut_off { WorldEvent::CutOff } else { WorldEvent::Rejoined }.into(),
                );
            }
        }
    }
}
