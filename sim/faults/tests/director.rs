//! Whom a fault strikes.

use std::iter;

use zksim_faults::{Cue, Director, FaultSpec, Kind, Signal, Target, expand};
use zksim_history::{Event, NodeId, Record, Role, ServerEvent, ServerId, Time, WorldEvent};

/// What strikes once three servers and two clients have started, and server-1 leads.
fn blows(fault: FaultSpec) -> Vec<String> {
    fault.validate(3, 2).unwrap();
    let mut director = Director::new(expand([&fault], 1), 3, 2);
    let processes = director.roster().servers().chain(director.roster().clients());
    let starts = processes.map(|node| (node, Event::from(WorldEvent::Started)));
    let following = Role::Following { leader: ServerId(1), epoch: 1 };
    let roles = [(1, Role::Leading { epoch: 1 }), (2, following), (3, following)]
        .map(|(id, role)| (NodeId::Server(ServerId(id)), ServerEvent::Became(role).into()));
    for (node, event) in starts.chain(roles) {
        director.observe(&Record { time: Time::ZERO, local_time: Time::ZERO, node, event });
    }
    let describe = |(Cue::Begin(blow) | Cue::End(blow))| blow.to_string();
    iter::from_fn(|| director.next_cue(Time::ZERO)).map(describe).collect()
}

#[test]
fn an_event_counts_only_at_its_source() {
    let pause = FaultSpec::new(Kind::Pause, Target::Source).on(Signal::Started);
    assert_eq!(blows(pause.clone().source(Target::AnyServer)), ["pause server-1"]);
    assert_eq!(blows(pause.source(Target::AnyClient)), ["pause client-1"]);
}

#[test]
fn one_role_on_both_sides_of_a_partition_means_two_processes() {
    let partition = FaultSpec::new(Kind::Partition, Target::Follower).peers(Target::Follower);
    assert_eq!(blows(partition.pick(0_u32)), ["partition server-2 from server-3"]);
}

#[test]
fn a_partition_that_would_cut_no_link_does_not_strike() {
    for partition in [
        FaultSpec::new(Kind::Partition, Target::Servers),
        FaultSpec::new(Kind::Partition, Target::Leader).peers(Target::Leader),
        FaultSpec::new(Kind::Partition, Target::AnyClient).peers(Target::Clients),
    ] {
        assert_eq!(blows(partition), [""; 0]);
    }
}
