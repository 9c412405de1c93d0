//! Random requests over a few paths, so that they collide. About one in ten is malformed.

use bytes::Bytes;
use rand::{Rng, RngExt};
use zksim_wire::{
    ANY_VERSION, Acl, AclList, AddWatchMode, Create, CreateForm, CreateMode, Data, Path, Permissions,
    Request, WatcherType,
};

const NAMES: &[&str] = &["/a", "/a", "/a", "/b", "/b", "/c", "/a/x", "/a/x", "/a/y", "/b/x", "/a/x/z"];
/// What the first sequential creates make, to be deleted or clashed with.
const NUMBERED: &[&str] = &["/a/x0000000000", "/a/x0000000001", "/a/y0000000001", "/b/x0000000000"];
const MALFORMED: &[&str] =
    &["/a/", "/a//x", "/a/.", "/a/..", "/a/\u{1}", "/a/\0", "/a/\u{1f512}", "/missing/x"];
const USERS: &[&str] = &["ann:secret", "bob:hunter2", "ann:wrong"];
/// The digest of the first user, who thus needs the right password.
const ANN: &str = "ann:7RJfAeIvrl4zdj6sS2fXrQHDvHM=";

/// A request about the nodes below `root`, which must exist and which no request changes or removes.
///
/// Every operation on nodes and watches occurs. Those that manage the session or the connection do
/// not: ping, auth, setWatches and close.
pub fn random_request<R: Rng + ?Sized>(rng: &mut R, root: &str) -> Request {
    let mut draw = Draw { rng, root };
    match draw.rng.random_range(0..100) {
        0..41 => draw.write(),
        41 => Request::Create(draw.create_with_the_wrong_opcode()),
        42..50 => Request::Multi(draw.several(Draw::part_of_multi)),
        50..54 => Request::SetAcl { path: draw.path(), acl: draw.acl(2), version: draw.version() },
        54..70 => draw.read(true),
        70..77 => Request::Exists { path: draw.path_or_root(), watch: draw.rng.random() },
        77..81 => Request::MultiRead(draw.several(|draw| draw.read(false))),
        81..84 => Request::GetAcl { path: draw.path_or_root() },
        84..87 => Request::Sync { path: draw.path_or_root() },
        87..89 => Request::GetAllChildrenNumber { path: draw.path_or_root() },
        89..91 => Request::GetEphemerals { prefix: draw.path_or_root() },
        91..94 => {
            let mode = draw.one_of(&[AddWatchMode::Persistent, AddWatchMode::Recursive]);
            Request::AddWatch { path: draw.path_or_root(), mode }
        }
        94..97 => Request::RemoveWatches { path: draw.path_or_root(), watcher: draw.watcher() },
        97..99 => Request::CheckWatches { path: draw.path_or_root(), watcher: draw.watcher() },
        _ => Request::WhoAmI,
    }
}

/// A `user:password` for the `digest` scheme. The ACLs of [`random_request`] let some of them in.
pub fn random_credentials<R: Rng + ?Sized>(rng: &mut R) -> &'static str {
    USERS[rng.random_range(0..USERS.len())]
}

struct Draw<'a, R: ?Sized> {
    rng: &'a mut R,
    root: &'a str,
}

impl<R: Rng + ?Sized> Draw<'_, R> {
    fn one_of<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.random_range(0..choices.len())]
    }

    fn one_in(&mut self, times: u32) -> bool {
        self.rng.random_ratio(1, times)
    }

    fn several(&mut self, one: impl Fn(&mut Self) -> Request) -> Vec<Request> {
        (0..self.rng.random_range(1..=4)).map(|_| one(self)).collect()
    }

    fn path(&mut self) -> Path {
        let names = match self.rng.random_range(0..20) {
            0 => MALFORMED,
            1..3 => NUMBERED,
            _ => NAMES,
        };
        [self.root.trim_end_matches('/'), self.one_of(names)].concat().into()
    }

    fn path_or_root(&mut self) -> Path {
        if self.one_in(6) { self.root.into() } else { self.path() }
    }

    fn version(&mut self) -> i32 {
        self.one_of(&[ANY_VERSION, ANY_VERSION, ANY_VERSION, 0, 0, 1, 2])
    }

    fn watcher(&mut self) -> WatcherType {
        self.one_of(&[WatcherType::Children, WatcherType::Data, WatcherType::Any])
    }

    fn data(&mut self) -> Data {
        match self.rng.random_range(0..8) {
            0 => None,
            1 => Some(Bytes::new()),
            _ => Some(Bytes::from(self.rng.random::<u16>().to_string())),
        }
    }

    /// The open list, but for one time in `rarity`.
    fn acl(&mut self, rarity: u32) -> AclList {
        if !self.one_in(rarity) {
            return Acl::open();
        }
        let entry = |draw: &mut Self| {
            let (scheme, id) = if draw.one_in(10) {
                draw.one_of(&[
                    ("world", "nobody"),
                    ("digest", "ann"),
                    ("ip", "10.0.0.0/33"),
                    ("unknown", "x"),
                ])
            } else {
                let addresses = ["127.0.0.1", "10.0.0.0/8", "10.0.0.2/31"];
                let address = ("ip", draw.one_of(&addresses));
                draw.one_of(&[
                    ("world", "anyone"),
                    ("world", "anyone"),
                    ("auth", ""),
                    ("digest", ANN),
                    address,
                ])
            };
            let permissions = Permissions(draw.rng.random_range(0..32));
            Acl::new(permissions, scheme, id)
        };
        let mut entries: Vec<Acl> =
            (0..self.one_of(&[0, 1, 1, 1, 2, 2, 2, 3])).map(|_| entry(self)).collect();
        // Mostly anyone may delete, or locked nodes would soon fill the few paths there are.
        if !entries.is_empty() && !self.one_in(8) {
            entries.push(Acl::new(Permissions::DELETE, "world", "anyone"));
        }
        entries.into()
    }

    fn create(&mut self) -> Create {
        use CreateMode::*;
        let plain = self.one_of(&[CreateForm::Plain, CreateForm::WithStat]);
        let ttl = CreateForm::Ttl(self.one_of(&[1, 500, 5_000, (1 << 40) - 1]));
        let (form, flags) = match self.rng.random_range(0..40) {
            0..16 => (plain, Persistent.code()),
            16..22 => (plain, Ephemeral.code()),
            22..24 => (plain, PersistentSequential.code()),
            24..28 => (plain, EphemeralSequential.code()),
            28..34 => (CreateForm::Container, Container.code()),
            34..37 => (ttl, Ttl.code()),
            37 => (ttl, TtlSequential.code()),
            38 => (CreateForm::Ttl(self.one_of(&[0, -1, 1 << 40])), Ttl.code()),
            _ => (plain, 7),
        };
        Create { form, path: self.path(), data: self.data(), acl: self.acl(6), flags }
    }

    /// Never part of a multi, where it makes ZooKeeper fail halfway without rolling back.
    fn create_with_the_wrong_opcode(&mut self) -> Create {
        let mismatches =
            [(CreateForm::Plain, CreateMode::Ttl), (CreateForm::Ttl(500), CreateMode::Persistent)];
        let (form, mode) = self.one_of(&mismatches);
        Create { form, flags: mode.code(), ..self.create() }
    }

    fn write(&mut self) -> Request {
        match self.rng.random_range(0..10) {
            0..5 => Request::Create(self.create()),
            5..8 => Request::Delete { path: self.path(), version: self.version() },
            _ => Request::SetData { path: self.path(), data: self.data(), version: self.version() },
        }
    }

    fn part_of_multi(&mut self) -> Request {
        if self.one_in(5) {
            Request::Check { path: self.path(), version: self.version() }
        } else {
            self.write()
        }
    }

    fn read(&mut self, alone: bool) -> Request {
        let (path, watch) = (self.path_or_root(), self.rng.random());
        match self.rng.random() {
            true => Request::GetData { path, watch },
            false => Request::GetChildren { path, watch, with_stat: alone && self.rng.random() },
        }
    }
}
