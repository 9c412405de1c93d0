//! Each distinct machine state is stored once and each of its steps is run once, so that a model's
//! state is a few small numbers and most of its steps are look-ups.

use std::fmt;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash, Hasher};
use std::marker::PhantomData;
use std::ops::Index;
use std::sync::Arc;

use dashmap::DashMap;
use rustc_hash::FxBuildHasher;

/// Stands for a value where a 64-bit collision is an acceptable risk, as it is for stateright.
pub(super) fn fingerprint(value: &impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

/// Names a value in an [`Interner`]. Two ids are equal exactly if their values are.
///
/// Numbers depend on which thread came first, so let nothing else depend on them.
pub struct Id<T>(u32, PhantomData<fn() -> T>);

// Deriving these would demand the same of `T`.
impl<T> Clone for Id<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Id<T> {}

impl<T> PartialEq for Id<T> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<T> Eq for Id<T> {}

impl<T> Hash for Id<T> {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        hasher.write_u32(self.0);
    }
}

impl<T> fmt::Debug for Id<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "#{}", self.0)
    }
}

/// The distinct values of one type, shared by all threads. Index it with an [`Id`].
pub struct Interner<T> {
    ids: DashMap<Arc<T>, Id<T>, FxBuildHasher>,
    values: boxcar::Vec<Arc<T>>,
}

impl<T: Eq + Hash> Default for Interner<T> {
    fn default() -> Self {
        Self { ids: DashMap::default(), values: boxcar::Vec::new() }
    }
}

impl<T: Eq + Hash> Interner<T> {
    /// The id of a value.
    pub fn intern(&self, value: T) -> Id<T> {
        let value = Arc::new(value);
        let store = || u32::try_from(self.values.push(Arc::clone(&value))).expect("memory runs out first");
        *self.ids.entry(Arc::clone(&value)).or_insert_with(|| Id(store(), PhantomData))
    }
}

impl<T> Index<Id<T>> for Interner<T> {
    type Output = T;

    fn index(&self, id: Id<T>) -> &T {
        &self.values[id.0 as usize]
    }
}

/// The remembered results of a function, shared by all threads.
pub struct Memo<Key, Value> {
    remembers: bool,
    places: DashMap<Key, usize, FxBuildHasher>,
    values: boxcar::Vec<Value>,
}

impl<Key: Eq + Hash, Value> Memo<Key, Value> {
    /// One that does not `remember` computes every result afresh, which shows whether a key holds
    /// all that its result depends on.
    pub fn new(remembers: bool) -> Self {
        Self { remembers, places: DashMap::default(), values: boxcar::Vec::new() }
    }

    /// The result for `key`. `compute` may use this memo too.
    pub fn get(&self, key: Key, compute: impl FnOnce() -> Value) -> &Value {
        let known = self.places.get(&key).map(|place| *place);
        let place = known.unwrap_or_else(|| {
            let place = self.values.push(compute());
            if self.remembers {
                self.places.insert(key, place);
            }
            place
        });
        &self.values[place]
    }
}
