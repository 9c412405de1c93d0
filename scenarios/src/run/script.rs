//! The phases of a run: faults, healing, finishing the work, and settling.

use std::time::Duration;

use zksim_history::{Time, WorldEvent};
use zksim_world::World;

use super::cast::Processes;
use super::recorder::Recorder;

/// How often the judge is asked whether something is overdue, or whether anything is left to wait for.
const REVIEW_EVERY: Duration = Duration::from_millis(500);

impl Processes {
    pub async fn play(&self, world: &World) {
        let time_limit = Time::ZERO + self.scenario.time_limit.high;
        let heal_by = time_limit.min(Time::ZERO + self.scenario.heal_by.high);
        world.run_till_done(heal_by, |world| world.is_work_done() || world.is_plan_done()).await;
        world.heal();

        while !world.run_till_done(time_limit.min(world.now() + REVIEW_EVERY), World::is_work_done).await {
            if self.review(world, Recorder::has_violations) {
                return;
            }
            if world.now() >= time_limit {
                let working = world.working_clients();
                let message = format!(
                    "{} client(s), first {}, had not finished at the `time_limit` of {}",
                    working.len(),
                    working[0],
                    self.scenario.time_limit
                );
                return world.record(WorldEvent::Broke { property: "termination".to_owned(), message });
            }
        }

        let overdue = world.now() + self.bounds.settle;
        loop {
            world.run_until(world.now() + REVIEW_EVERY).await;
            if self.review(world, |recorder| recorder.judge.is_settled()) || world.now() > overdue {
                break;
            }
        }
        world.record(WorldEvent::AtRest);
        self.report_watches();
        world.run_until(world.now() + REVIEW_EVERY).await;
    }

    fn review(&self, world: &World, question: impl FnOnce(&Recorder) -> bool) -> bool {
        let now = world.now();
        self.recorder.lock().as_mut().is_none_or(|recorder| {
            recorder.judge.review(now);
            question(recorder)
        })
    }
}
