//! The one task of a client, which joins its machines to the network, the clock and the handles.

use std::any::Any;
use std::task::Poll;

use bytes::Bytes;
use tokio::sync::mpsc;
use zksim_history::Time;
use zksim_host::{Env, Network, NetworkEvent};
use zksim_wire::Xid;

use crate::link::{Frame, Link};
use crate::machine::{Context, Effect, Input, Output, Recipe, RecipeId, Router, SessionConfig};

/// How many commands are sent as one batch before the network gets a turn.
const COMMAND_BATCH: usize = 256;

/// A recipe of any type.
pub(crate) trait AnyRecipe: Recipe + Any + Send {}

impl<R: Recipe + Any + Send> AnyRecipe for R {}

pub(crate) struct Boxed(pub Box<dyn AnyRecipe>);

impl Recipe for Boxed {
    fn handle(&mut self, input: Input, context: &mut Context<'_>) {
        self.0.handle(input, context);
    }

    fn is_finished(&self) -> bool {
        self.0.is_finished()
    }

    fn deadline(&self) -> Time {
        self.0.deadline()
    }

    fn needs_lease(&self) -> bool {
        self.0.needs_lease()
    }
}

pub(crate) type Update = Box<dyn FnOnce(&mut Boxed, &mut Context<'_>) + Send>;

pub(crate) enum Command {
    Start(RecipeId, Boxed),
    Update(RecipeId, Update),
    Stop(RecipeId),
    Close,
}

pub(crate) struct Driver {
    env: Env,
    servers: Vec<String>,
    network: Box<dyn Network>,
    router: Router<Boxed>,
    output: Output,
    link: Option<Link>,
    last_xid: Xid,
    /// Whether any handle is left.
    has_users: bool,
    /// Dropped last, which is how handles learn that closing is complete.
    commands: mpsc::UnboundedReceiver<Command>,
}

impl Driver {
    pub async fn run(
        env: Env,
        servers: Vec<String>,
        config: SessionConfig,
        commands: mpsc::UnboundedReceiver<Command>,
    ) {
        let mut output = Output::new(env.events());
        let router = Router::new(config, env.now(), &mut output);
        let mut driver = Self {
            network: env.network(),
            env,
            servers,
            router,
            output,
            link: None,
            last_xid: 0,
            has_users: true,
            commands,
        };
        driver.perform();
        std::future::poll_fn(|task| driver.poll(task)).await;
    }

    fn poll(&mut self, task: &mut std::task::Context<'_>) -> Poll<()> {
        loop {
            let more_commands = (0..COMMAND_BATCH).all(|_| self.take_command(task));
            self.flush();
            if self.router.is_closed() {
                return Poll::Ready(());
            }
            let deadline = self.router.next_timer().map_or(Time::NEVER, |(deadline, _)| deadline);
            match self.network.poll_event(task, deadline) {
                Poll::Ready(event) => self.handle_event(event),
                Poll::Pending if more_commands => {}
                Poll::Pending => return Poll::Pending,
            }
        }
    }

    /// Carries out one command, if there is one.
    fn take_command(&mut self, task: &mut std::task::Context<'_>) -> bool {
        if !self.has_users {
            return false;
        }
        let Poll::Ready(command) = self.commands.poll_recv(task) else { return false };
        self.has_users = command.is_some();
        let (now, output) = (self.env.now(), &mut self.output);
        match command.unwrap_or(Command::Close) {
            Command::Start(id, recipe) => self.router.start(id, recipe, now, output),
            Command::Update(id, change) => self.router.update(id, now, output, change),
            Command::Stop(id) => self.router.stop(id, now, output),
            Command::Close => self.router.close(now, output),
        }
        self.perform();
        true
    }

    fn handle_event(&mut self, event: NetworkEvent) {
        let now = self.env.now();
        let current = self.link.as_ref().map(|link| link.connection);
        match event {
            NetworkEvent::Deadline => {
                if let Some((_, timer)) = self.router.next_timer() {
                    self.router.handle_timer(timer, now, &mut self.output);
                }
            }
            NetworkEvent::Connected(id) if Some(id) == current => {
                self.router.handle_connected(now, &mut self.output)
            }
            NetworkEvent::Received(id, bytes) if Some(id) == current => self.receive(bytes, now),
            NetworkEvent::Closed(id) if Some(id) == current => self.break_link(now),
            _ => {}
        }
        self.perform();
    }

    fn receive(&mut self, bytes: Bytes, mut now: Time) {
        if let Some(link) = &mut self.link {
            link.push(bytes);
        }
        while let Some(link) = &mut self.link {
            match link.decode(&mut self.output.events) {
                Ok(None) => break,
                Ok(Some(Frame::Handshake(response))) => {
                    self.router.handle_handshake(&response, now, &mut self.output)
                }
                Ok(Some(Frame::Reply(reply))) => self.router.handle_reply(reply, now, &mut self.output),
                Err(error) => {
                    tracing::warn!(%error, "dropping a connection on which the server sent nonsense");
                    self.break_link(now);
                }
            }
            self.perform();
            now = self.env.now();
        }
    }

    fn break_link(&mut self, now: Time) {
        self.disconnect();
        self.router.handle_disconnected(now, &mut self.output);
    }

    fn disconnect(&mut self) {
        if let Some(link) = self.link.take() {
            self.network.close(link.connection);
        }
    }

    /// Carries out the last step's effects. What they send waits for [`Driver::flush`].
    fn perform(&mut self) {
        let mut effects = std::mem::take(&mut self.output.effects);
        for effect in effects.drain(..) {
            match effect {
                Effect::Connect { server } => {
                    self.link = Some(Link::new(self.network.connect(&self.servers[server])))
                }
                Effect::Handshake(request) => {
                    self.link.as_mut().expect("a handshake follows a connect").greet(&request);
                }
                Effect::Send(request) => {
                    let link = self.link.as_mut().expect("the session sends only while connected");
                    link.encode(request, &mut self.last_xid, &mut self.output.events);
                }
                Effect::Disconnect => self.disconnect(),
            }
        }
        self.output.effects = effects;
        self.env.observe_all(&mut self.output.events);
    }

    fn flush(&mut self) {
        if let Some(link) = &mut self.link
            && let Some(bytes) = link.take_unsent()
        {
            self.network.send(link.connection, bytes);
        }
    }
}
