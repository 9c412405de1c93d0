//! ZooKeeper's client protocol: records, codec, paths and error codes.
//!
//! Records hold whatever a peer sent, valid or not: judging a path or a flag is the server's job.
//! Bad bytes are a [`DecodeError`], never a panic.
//!
//! ```
//! use zksim_wire::{FrameReader, Request};
//!
//! let request = Request::GetData { path: "/config".into(), watch: true };
//! let mut sent = bytes::BytesMut::new();
//! request.encode(7, &mut sent);
//!
//! let mut frames = FrameReader::new(zksim_wire::MAX_REQUEST_LEN);
//! frames.push(sent.freeze());
//! let frame = frames.next_frame()?.expect("a whole frame arrived");
//! assert_eq!(Request::decode(frame)?, (7, request));
//! # Ok::<(), zksim_wire::DecodeError>(())
//! ```

mod acl;
mod children;
mod error_code;
mod frame;
mod handshake;
mod ids;
mod jute;
mod node;
mod op_code;
pub mod path;
mod reply;
mod reply_codec;
mod request;
mod request_codec;
mod watch;

pub use acl::{Acl, AclList, Identity, Permissions};
pub use children::Children;
pub use error_code::ErrorCode;
pub use frame::{FrameReader, MAX_REQUEST_LEN, whole_frames, write_frame};
pub use handshake::{ConnectRequest, ConnectResponse, Password};
pub use ids::{SessionId, Xid, Zxid, xid};
pub use jute::DecodeError;
pub use node::{ANY_VERSION, CreateMode, Data, Stat};
pub use op_code::OpCode;
pub use path::Path;
pub use reply::{OpResult, Reply, Response};
pub use request::{Create, CreateForm, Request, SetWatches};
pub use watch::{AddWatchMode, WatchEvent, WatchEventKind, WatcherType};
