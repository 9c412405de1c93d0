use std::time::Duration;

use bytes::Bytes;
use zksim_faults::{Direction, FaultSpec, Kind, Target};
use zksim_history::Time;
use zksim_host::{BoxFuture, Env, NetworkEvent};
use zksim_world::Costs;

use crate::{COSTS, Pair, note, notes, run_with, seconds};

const FRAME: &[u8] = b"\0\0\0\x04ping";

fn echo(env: Env) -> BoxFuture<()> {
    Box::pin(async move {
        let mut network = env.network();
        network.listen("server-1:7").unwrap();
        loop {
            if let NetworkEvent::Received(connection, bytes) = network.next_event(Time::NEVER).await {
                network.send(connection, bytes);
            }
        }
    })
}

/// Connects at 1 s, and sends a frame at 3 s and at 9 s.
fn caller(env: Env) -> BoxFuture<()> {
    Box::pin(async move {
        let (start, mut network) = (env.now(), env.network());
        env.sleep(seconds(1)).await;
        let connection = network.connect("server-1:7");
        let mut sends = vec![start + seconds(9), start + seconds(3)];
        loop {
            match network.next_event(sends.last().copied().unwrap_or(Time::NEVER)).await {
                NetworkEvent::Deadline => {
                    sends.pop();
                    network.send(connection, Bytes::from_static(FRAME));
                    if network.unsent(connection) > 0 {
                        network.report_drained(connection);
                    }
                }
                NetworkEvent::Received(_, bytes) => note(&env, format_args!("got {}", bytes.len())),
                NetworkEvent::Connected(_) => note(&env, "connected"),
                NetworkEvent::Closed(_) => note(&env, "closed"),
                NetworkEvent::Drained(_) => note(&env, "drained"),
                NetworkEvent::Accepted { .. } => unreachable!("it does not listen"),
            }
        }
    })
}

fn from_2s_to_5s(kind: Kind, target: Target) -> FaultSpec {
    FaultSpec::new(kind, target).at(seconds(2)).lasts(seconds(3))
}

#[track_caller]
fn check(faults: &[FaultSpec], expected: &str) {
    assert_eq!(notes(1, Pair(echo, caller), faults).join("; "), expected);
}

#[test]
fn a_round_trip_takes_twice_the_latency_even_below_a_millisecond() {
    check(&[], "1.0003 connected; 3.0003 got 8; 9.0003 got 8");
}

#[test]
fn bytes_wait_out_a_partition() {
    let cut = from_2s_to_5s(Kind::Partition, Target::AnyClient);
    check(std::slice::from_ref(&cut), "1.0003 connected; 5.0003 got 8; 9.0003 got 8");
    check(&[cut.direction(Direction::Incoming)], "1.0003 connected; 5.0002 got 8; 9.0003 got 8");
}

#[test]
fn a_close_does_not_cross_a_partition() {
    let kill = FaultSpec::new(Kind::Kill, Target::AnyServer).at(Duration::from_millis(2500));
    check(std::slice::from_ref(&kill), "1.0003 connected; 2.5002 closed");
    check(&[kill, from_2s_to_5s(Kind::Partition, Target::AnyClient)], "1.0003 connected; 5.0002 closed");
}

#[test]
fn a_machine_without_power_is_silent_until_it_returns() {
    check(&[from_2s_to_5s(Kind::PowerLoss, Target::AnyServer)], "1.0003 connected; 5.0003 closed");
}

#[test]
fn a_half_open_connection_is_noticed_only_by_sending() {
    check(&[from_2s_to_5s(Kind::HalfOpen, Target::AnyClient)], "1.0003 connected; 9.0003 closed");
}

#[test]
fn a_reset_is_noticed_at_once() {
    check(
        &[FaultSpec::new(Kind::Reset, Target::AnyClient).at(seconds(2))],
        "1.0003 connected; 2.0000 closed",
    );
}

#[test]
fn a_connect_hangs_across_a_cut_but_is_refused_by_a_dead_server() {
    for kind in [Kind::HangingConnect, Kind::Partition] {
        check(
            &[FaultSpec::new(kind, Target::AnyClient).lasts(seconds(2))],
            "2.0003 connected; 3.0003 got 8; 9.0003 got 8",
        );
    }
    check(&[FaultSpec::new(Kind::Kill, Target::AnyServer)], "1.0003 closed");
}

#[test]
fn a_delay_adds_to_each_way() {
    let delay = from_2s_to_5s(Kind::Delay, Target::AnyServer).by(Duration::from_millis(100));
    check(&[delay], "1.0003 connected; 3.2003 got 8; 9.0003 got 8");
}

#[test]
fn a_full_send_buffer_pushes_back_on_the_sender() {
    let full = from_2s_to_5s(Kind::FullSendBuffer, Target::AnyClient);
    check(&[full], "1.0003 connected; 5.0000 drained; 5.0003 got 8; 9.0003 got 8");
}

#[test]
fn split_reads_deliver_every_byte_in_pieces() {
    let notes = notes(1, Pair(echo, caller), &[FaultSpec::new(Kind::SplitReads, Target::AnyClient)]);
    let pieces: Vec<usize> =
        notes.iter().filter_map(|note| note.split_once("got ")?.1.parse().ok()).collect();
    assert!(pieces.len() > 2 && pieces.iter().sum::<usize>() == 2 * FRAME.len(), "{notes:?}");
}

#[test]
fn a_lost_frame_breaks_its_connection() {
    let lose = |kind| FaultSpec::new(kind, Target::AnyClient).operation(zksim_faults::Operation::Connect);
    check(&[lose(Kind::LoseRequest)], "1.0003 connected; 3.0000 closed");
    check(&[lose(Kind::LoseReply)], "1.0003 connected; 3.0002 closed");
    check(&[lose(Kind::LoseReply).lasts(seconds(2))], "1.0003 connected; 5.0002 closed");
}

#[test]
fn a_reply_waits_for_the_cpu_that_its_request_costs() {
    let (notes, _) =
        run_with(1, Costs { request: Duration::from_millis(2), ..COSTS }, Pair(echo, caller), &[]);
    assert_eq!(notes[1], "3.0023 got 8");
}

#[test]
fn the_trace_hash_follows_the_seed_and_covers_timing() {
    let hash = |seed, costs| run_with(seed, costs, Pair(echo, caller), &[]).1.tally.trace_hash;
    assert_eq!(hash(1, COSTS), hash(1, COSTS));
    assert_ne!(hash(1, COSTS), hash(2, COSTS));
    assert_ne!(hash(1, COSTS), hash(1, Costs { latency: COSTS.latency + Duration::from_nanos(1), ..COSTS }));
}
