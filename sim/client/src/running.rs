//! A recipe that runs in a client's task, as seen from its user's.

use std::any::Any;
use std::sync::Arc;
use std::task::{Poll, Waker};

use parking_lot::Mutex;
use zksim_history::Time;
use zksim_host::Env;

use crate::Client;
use crate::driver::Command;
use crate::machine::{Context, Input, Recipe, RecipeId};

/// A recipe with something to show its user.
pub trait Reporting: Recipe + Send + 'static {
    /// What the user sees. It is read after every step, so it should be cheap to make.
    type Status: PartialEq + Send;

    /// The present status.
    fn status(&self) -> Self::Status;
}

struct Board<S> {
    status: S,
    is_final: bool,
    readers: Vec<Waker>,
}

/// The task's half, which posts each new status.
struct Posting<R: Reporting> {
    recipe: R,
    env: Env,
    board: Arc<Mutex<Board<R::Status>>>,
}

impl<R: Reporting> Posting<R> {
    fn post(&mut self, context: &mut Context<'_>) {
        // The record of a grant must come before anything that its user does with it.
        self.env.observe_all(context.events());
        let status = self.recipe.status();
        let mut board = self.board.lock();
        if board.status != status {
            board.status = status;
            board.readers.drain(..).for_each(Waker::wake);
        }
    }
}

impl<R: Reporting> Drop for Posting<R> {
    fn drop(&mut self) {
        let mut board = self.board.lock();
        board.is_final = true;
        board.readers.drain(..).for_each(Waker::wake);
    }
}

impl<R: Reporting> Recipe for Posting<R> {
    fn handle(&mut self, input: Input, context: &mut Context<'_>) {
        self.recipe.handle(input, context);
        self.post(context);
    }

    fn is_finished(&self) -> bool {
        self.recipe.is_finished()
    }

    fn deadline(&self) -> Time {
        self.recipe.deadline()
    }

    fn needs_lease(&self) -> bool {
        self.recipe.needs_lease()
    }
}

/// The user's half of a recipe. Dropping it stops the recipe, and the client stays open until then.
pub struct Running<R: Reporting> {
    client: Client,
    id: RecipeId,
    board: Arc<Mutex<Board<R::Status>>>,
}

impl<R: Reporting> Running<R> {
    /// Starts `recipe` on the client's session.
    pub fn start(client: &Client, recipe: R) -> Self {
        let board =
            Arc::new(Mutex::new(Board { status: recipe.status(), is_final: false, readers: Vec::new() }));
        let id = client.start(Posting { recipe, env: client.env().clone(), board: board.clone() });
        Self { client: client.clone(), id, board }
    }

    /// The client that it runs on.
    pub fn client(&self) -> &Client {
        &self.client
    }

    /// Looks at the latest status.
    pub fn read<T>(&self, look: impl FnOnce(&R::Status) -> T) -> T {
        look(&self.board.lock().status)
    }

    /// Waits until `pick` finds something in the status. `None` means that it will change no more.
    pub async fn wait_for<T>(&self, mut pick: impl FnMut(&R::Status) -> Option<T>) -> Option<T> {
        std::future::poll_fn(|task| {
            let mut board = self.board.lock();
            let picked = pick(&board.status);
            if picked.is_some() || board.is_final {
                return Poll::Ready(picked);
            }
            if !board.readers.iter().any(|reader| reader.will_wake(task.waker())) {
                board.readers.push(task.waker().clone());
            }
            Poll::Pending
        })
        .await
    }

    /// Calls the recipe in the client's task, unless it has finished by then.
    pub fn update(&self, change: impl FnOnce(&mut R, &mut Context<'_>) + Send + 'static) {
        self.client.command(Command::Update(
            self.id,
            Box::new(|boxed, context| {
                let recipe: &mut dyn Any = &mut *boxed.0;
                let posting: &mut Posting<R> = recipe.downcast_mut().expect("ids are not reused");
                change(&mut posting.recipe, context);
                posting.post(context);
            }),
        ));
    }

    /// Tells the recipe to stop, and waits until it has finished.
    pub async fn finish(&self) {
        self.stop();
        self.wait_for(|_| None::<()>).await;
    }

    fn stop(&self) {
        if !self.board.lock().is_final {
            self.client.command(Command::Stop(self.id));
        }
    }
}

impl<R: Reporting> Drop for Running<R> {
    fn drop(&mut self) {
        self.stop();
    }
}

impl<R: Reporting> std::fmt::Debug for Running<R> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Running").field("id", &self.id).finish_non_exhaustive()
    }
}
