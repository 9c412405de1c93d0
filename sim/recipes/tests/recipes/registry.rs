//! Providers and consumers.

use zksim_client::machine::{Context, Input, Recipe};
use zksim_client::{Config, Reporting};
use zksim_history::AttemptId;
use zksim_recipes::Instance;
use zksim_recipes::machine::{Directory, Offer};
use zksim_wire::Request;

use crate::bench::*;

const CONSUMER: usize = 0;

struct Party(Result<Offer, Directory>);

impl Recipe for Party {
    fn handle(&mut self, input: Input, context: &mut Context<'_>) {
        match &mut self.0 {
            Ok(offer) => offer.handle(input, context),
            Err(directory) => directory.handle(input, context),
        }
    }

    fn is_finished(&self) -> bool {
        self.0.as_ref().map_or_else(Directory::is_finished, Offer::is_finished)
    }
}

fn provider(id: &str, port: u16) -> Party {
    let instance = Instance::new("web", id, "host", port);
    Party(Ok(Offer::new(AttemptId(0), &format!("/services/web/{id}"), &instance, &Config::new(""))))
}

fn followed() -> Bench<Party> {
    let mut bench = Bench::new(0);
    bench.seat(Party(Err(Directory::new(AttemptId(0), "/services/web".into()))));
    bench
}

fn ports(bench: &mut Bench<Party>) -> Vec<u16> {
    bench.run();
    let directory = bench.recipe(CONSUMER).unwrap().0.as_ref().unwrap_err();
    directory.status().unwrap().unwrap().iter().map(|instance| instance.port.unwrap()).collect()
}

#[test]
fn a_consumer_follows_a_service_through_its_whole_life() {
    let mut bench = followed();
    assert_eq!(ports(&mut bench), [0; 0]);
    let (first, second) = (bench.seat(provider("a", 1)), bench.seat(provider("b", 2)));
    assert_eq!(ports(&mut bench), [1, 2]);
    bench.stop(first);
    assert_eq!(ports(&mut bench), [2]);
    bench.stop(second);
    bench.run();
    bench.delete("/services/web");
    assert_eq!(ports(&mut bench), [0; 0]);
    bench.seat(provider("a", 3));
    assert_eq!(ports(&mut bench), [3]);
    bench.stop(CONSUMER);
    bench.run();
    [CONSUMER, first, second].into_iter().for_each(|client| bench.assert_gone(client, "stopped"));
}

#[test]
fn the_list_comes_right_whatever_befalls_any_request() {
    for (mishap, victim) in MISHAPS.into_iter().flat_map(|mishap| [(mishap, CONSUMER), (mishap, 1)]) {
        for served in 0..10 {
            let mut bench = followed();
            bench.seat(provider("a", 1));
            (0..served).for_each(|_| _ = (bench.serve(1), bench.serve(CONSUMER)));
            let session = bench.suffer(victim, mishap);
            bench.join(provider("b", 2));
            if mishap == Mishap::GivingUp {
                bench.expire(session);
            }
            assert_eq!(ports(&mut bench), [1, 2], "{mishap:?} to {victim} after {served}");
            assert_eq!(bench.nodes(1), ["/services/web/a"]);
        }
    }
}

#[test]
fn a_deleted_provider_returns_and_changed_data_is_read_again() {
    let mut bench = followed();
    bench.join(provider("a", 1));
    let set = |json: &'static str| Request::SetData {
        path: "/services/web/a".into(),
        data: Some(json.into()),
        version: -1,
    };
    bench.meddle(&set(r#"{"name": "web", "id": "a", "port": 9}"#)).unwrap();
    assert_eq!(ports(&mut bench), [9]);
    bench.meddle(&set("not an instance")).unwrap();
    assert_eq!(ports(&mut bench), [0; 0]);
    bench.delete("/services/web/a");
    assert_eq!(ports(&mut bench), [1]);
}

#[test]
fn only_an_enabled_instance_has_an_endpoint() {
    let instance = Instance::new("web", "a", "::1", 80);
    assert_eq!(instance.endpoint().unwrap(), "[::1]:80");
    assert_eq!(Instance { enabled: false, ..instance }.endpoint(), None);
}
