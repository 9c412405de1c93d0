//! The runner's handle on a world, and the supervisor that works behind it.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll};

use madsim::runtime::Handle;
use parking_lot::MutexGuard;
use zksim_history::{NodeId, ServerId, Time, WorldEvent};
use zksim_host::{BoxFuture, Env, Host};
use zksim_wire::SessionId;

use crate::alarm::Alarm;
use crate::host::SimHost;
use crate::state::{Chore, Shared};

/// What the processes of a world are, and what is done around them. Server N is reached at `server-N:PORT`.
pub trait Cast {
    /// Takes the run through its phases. The run ends when this returns.
    fn script(&self, world: &World) -> impl Future<Output = ()>;

    /// One life of a process. If this future returns, the process has exited.
    fn boot(&self, node: NodeId, env: Env) -> BoxFuture<()>;

    /// Tells a leader to end a session now.
    fn expire(&self, leader: ServerId, session: SessionId);
}

/// The running world, seen from outside every process.
pub struct World(pub(crate) Arc<Shared>);

impl World {
    /// True time.
    pub fn now(&self) -> Time {
        self.0.state.lock().timers.now()
    }

    /// Lets the world run until `time`.
    pub async fn run_until(&self, time: Time) {
        self.0.sleep_until(time).await;
    }

    /// Lets the world run until `done`, which is asked after each [`WorldEvent`]. False if `limit` came first.
    pub async fn run_till_done(&self, limit: Time, done: impl Fn(&Self) -> bool) -> bool {
        let mut alarm = Alarm::default();
        poll_fn(|context| {
            let done = done(self);
            let mut state = self.0.state.lock();
            let now = state.timers.now();
            if done || limit <= now {
                return Poll::Ready(done);
            }
            state.runner = Some(context.waker().clone());
            alarm.attend(now, context.waker());
            alarm.ring_by(limit, &mut state.timers);
            Poll::Pending
        })
        .await
    }

    /// The clients that have not finished, and are running or will be again.
    pub fn working_clients(&self) -> Vec<NodeId> {
        self.0.state.lock().working.iter().copied().map(NodeId::Client).collect()
    }

    /// Whether there are none.
    pub fn is_work_done(&self) -> bool {
        self.0.state.lock().working.is_empty()
    }

    /// Whether every fault of the plan has struck and been lifted.
    pub fn is_plan_done(&self) -> bool {
        self.0.state.lock().director.is_done()
    }

    /// Lifts every fault, calls off the rest and starts any server that is down.
    pub fn heal(&self) {
        let mut state = self.0.state.lock();
        let now = state.timers.now();
        state.director.heal(now);
        state.obey_director(now);
        (0..state.servers).for_each(|server| state.start(server));
        state.record(None, WorldEvent::Healed.into());
    }

    /// Adds an event to the history.
    pub fn record(&self, event: WorldEvent) {
        self.0.state.lock().record(None, event.into());
    }

    pub(crate) fn start_processes(&self) {
        let mut state = self.0.state.lock();
        // No fault strikes until every process exists.
        state.striking = true;
        (0..state.processes.len()).for_each(|process| state.start(process));
        state.striking = false;
    }

    /// Strikes the faults that are due by the clock, and does the chores.
    pub(crate) fn supervise(&self, cast: &impl Cast, context: &Context<'_>) {
        let mut state = self.0.state.lock();
        let now = state.timers.now();
        state.supervisor.attend(now, context.waker());
        state.obey_director(now);
        while let Some(chore) = state.chores.pop_front() {
            MutexGuard::unlocked(&mut state, || self.do_chore(chore, cast));
        }
    }

    fn do_chore(&self, chore: Chore, cast: &impl Cast) {
        match chore {
            Chore::Boot(life) => {
                let node = self.0.state.lock().processes[life.process].id;
                let host = SimHost { shared: self.0.clone(), life };
                let main = cast.boot(node, Env::new(Arc::new(host.clone())));
                host.clone().spawn(Box::pin(async move {
                    main.await;
                    if let Some(mut state) = host.lock_if_alive() {
                        state.stop(host.life.process);
                    }
                }));
            }
            Chore::Bury(life) => Handle::current().kill(life.node.id()),
            Chore::Expire(leader, session) => cast.expire(leader, session),
        }
    }

    /// A runtime that is dropped with live tasks or timers leaks them.
    pub(crate) async fn tear_down(&self) {
        let lives: Vec<_> = {
            let mut state = self.0.state.lock();
            let unburied = std::mem::take(&mut state.chores).into_iter().filter_map(|chore| match chore {
                Chore::Bury(life) => Some(life),
                _ => None,
            });
            state.processes.iter_mut().filter_map(|process| process.life.take()).chain(unburied).collect()
        };
        lives.iter().for_each(|life| life.end());
        lives.iter().for_each(|life| Handle::current().kill(life.node.id()));
        madsim::time::sleep(std::time::Duration::from_secs(1)).await;
    }
}
