//! Puts a model's steps and states into words.

use zksim_history::{ClientEvent, Event, Record, ServerEvent};
use zksim_server::ToClient;
use zksim_wire::{Request, Response};

use super::client::{Move, node};
use super::cluster::{Input, server_id};
use super::model::{Action, RecipeModel, StateOf};
use super::{Cluster, Plot};
use crate::check::{Id, Step};

impl<P: Plot, C: Cluster> RecipeModel<P, C> {
    pub(super) fn tell(&self, state: &StateOf<P, C>, action: Action<C::Action>) -> Step {
        let (cause, mut records) = (self.tell_action(state, action), Vec::new());
        self.take(&mut state.clone(), action, &mut Some(&mut records));
        let effects: Vec<String> = records.iter().filter_map(tell_record).collect();
        Step {
            text: if effects.is_empty() { cause } else { format!("{cause}: {}", effects.join("; ")) },
            records,
        }
    }

    pub(super) fn describe_client(&self, state: &StateOf<P, C>, index: usize) -> String {
        let client = &self.clients.states[state.clients[index]];
        let up: Vec<String> = client.up.iter().map(|input| self.tell_input(*input)).collect();
        let down: Vec<String> = client.down.iter().map(|message| self.tell_message(*message)).collect();
        format!("{}: {:?}; sent {up:?}; yet to get {down:?}", node(index), client.user)
    }

    fn tell_action(&self, state: &StateOf<P, C>, action: Action<C::Action>) -> String {
        match action {
            Action::Cluster(action) => self.cluster.tell(&state.cluster, action),
            Action::Client(client, chosen) => {
                format!("{} {}", node(client), self.tell_move(state, client, chosen))
            }
            Action::Arrive { client, server } => {
                let input = self.tell_input(self.clients.states[state.clients[client]].up[0]);
                format!("{} takes up {}'s {input}", server_id(server), node(client))
            }
            Action::Reap { server } => format!("{} runs its reaper", server_id(server)),
            Action::Expire { server, .. } => format!("{} finds a session overdue", server_id(server)),
            Action::Rest => "everything comes to rest".into(),
        }
    }

    fn tell_move(&self, state: &StateOf<P, C>, index: usize, chosen: Move) -> String {
        let client = &self.clients.states[state.clients[index]];
        let list = |items: Vec<String>| if items.is_empty() { "nothing".into() } else { items.join(" and ") };
        let after = |kept: u8| client.up.iter().skip(kept.into()).map(|input| self.tell_input(*input));
        let lost =
            |kept| list(after(kept).chain(client.down.iter().map(|it| self.tell_message(*it))).collect());
        match chosen {
            Move::Receive => format!("gets {}", self.tell_message(client.down[0])),
            Move::Acquire => "starts a round".into(),
            Move::Release => "lets go".into(),
            Move::Break { kept } => format!("loses its connection, with {} in flight", lost(kept)),
            Move::Expire { kept } => {
                let ahead = after(kept).next().map(|input| format!(", ahead of its {input}"));
                format!("falls silent for so long that its session is to expire{}", ahead.unwrap_or_default())
            }
            Move::GiveUp { kept } => format!("gives its session up, with {} in flight", lost(kept)),
            Move::Crash { kept } => format!("crashes, with {} in flight", lost(kept)),
            Move::Lapse => "outlives its lease".into(),
            Move::TimeOut => "runs out of patience".into(),
            Move::Linger => "holds on for long".into(),
            Move::Use => client.option.expect("it has an option").into(),
            Move::Cancel => "cancels".into(),
            Move::Taken(_) | Move::Sent(..) | Move::Forget(_) => {
                unreachable!("{chosen:?} is part of a server's step")
            }
        }
    }

    fn tell_input(&self, input: Id<Input>) -> String {
        match &self.cluster.traffic().inputs[input] {
            Input::Hello(..) => "handshake".into(),
            Input::Request(_, Request::Multi(_)) => "Multi".into(),
            Input::Request(_, request) => {
                let path = request.path().map(|path| format!(" {path}"));
                let name = format!("{:?}", request.op_code());
                format!("{}{}", name.trim_end_matches('2'), path.unwrap_or_default())
            }
            Input::Hangup(_) => "hang-up".into(),
            Input::Timer(_) => "expiry".into(),
        }
    }

    fn tell_message(&self, message: Id<ToClient>) -> String {
        match &self.cluster.traffic().messages[message] {
            ToClient::Greet(response) if response.is_expired() => "word that its session has ended".into(),
            ToClient::Greet(_) => "the answer to its handshake".into(),
            ToClient::Close => "the close of its connection".into(),
            ToClient::Reply(reply) => match &reply.result {
                Err(error) => format!("the error {error:?}"),
                Ok(Response::Notification(event)) => format!("the event {:?} {}", event.kind, event.path),
                Ok(Response::Created { path, .. }) => format!("the reply that {path} was created"),
                Ok(Response::Children { children, .. }) => format!("a listing of {} nodes", children.len()),
                Ok(_) => "a reply".into(),
            },
        }
    }
}

fn tell_record(record: &Record) -> Option<String> {
    let matters = match &record.event {
        Event::Recipe(_) | Event::Client(ClientEvent::Lost { .. }) => true,
        Event::Server(event) => {
            matches!(event, ServerEvent::Applied(_) | ServerEvent::Became(_) | ServerEvent::Expiring { .. })
        }
        _ => false,
    };
    matters.then(|| format!("{} {}", record.node, record.event))
}
