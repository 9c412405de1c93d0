//! zksim servers on real sockets, with faults on demand for any ZooKeeper client.
//!
//! A [`Lab`] runs the shipped server on the tokio host, behind a network that obeys the simulator's link
//! faults and follows each client's frames. [`Command`]s come over HTTP. The clients and the clocks are
//! real, so a fault is aimed exactly but a run does not replay.
//!
//! ```
//! use zksim_lab::{Command, Lab, LabConfig};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let lab = Lab::start(LabConfig::default()).await?;
//! println!("point a client at {}", lab.connect_string());
//! lab.perform(Command::Crash { target: "leader".parse()? }).await?;
//! lab.perform(Command::Heal { fault: None }).await?;
//!
//! let outcome = lab.finish().await;
//! assert!(outcome.judgement.passed() && outcome.faults_fired == 1);
//! # Ok(())
//! # }
//! ```

mod command;
mod control;
mod faults;
mod host;
mod http;
mod lab;
mod locks;
mod network;
mod pipe;
mod port;
mod queries;
mod servers;
mod state;
mod tap;

pub use command::{Command, Refusal, Section, Side, Trap, Who};
pub use http::send;
pub use lab::{Lab, LabConfig, LabError, Outcome};
pub use locks::LockSummary;
pub use port::Port;
