//! Turning a panic in simulated code into a message.

use std::cell::RefCell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

thread_local! {
    /// `Some` on a thread that runs a simulation, holding its last panic.
    static LAST: RefCell<Option<String>> = const { RefCell::new(None) };
}

/// Keeps this thread's panics off standard error: a sweep reports them with their seeds.
pub(crate) fn capture_on_this_thread() {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            LAST.with_borrow_mut(|last| match last {
                Some(last) => *last = describe(info),
                None => usual(info),
            });
        }));
    });
    LAST.set(Some(String::new()));
}

fn describe(info: &panic::PanicHookInfo<'_>) -> String {
    let message = info.payload_as_str().unwrap_or("a panic with no message");
    let place = info.location().map_or_else(String::new, |place| format!(" at {place}"));
    if message.contains("Tokio 1.x") {
        format!("tokio's spawn, sleep, timeout and sockets cannot be simulated: use those of `Env`{place}")
    } else {
        format!("{message}{place}")
    }
}

/// Runs `work` inside a simulation, and gives the message and place of its panic, if it has one.
pub fn catch<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    panic::catch_unwind(AssertUnwindSafe(work))
        .map_err(|_| LAST.with_borrow(Clone::clone).unwrap_or_default())
}
