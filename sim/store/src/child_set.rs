//! The names of a node's children, ready to send.

use imbl::OrdMap;
use xxhash_rust::xxh3::xxh3_64;
use zksim_wire::Children;

/// A change moves part of one run, and a listing copies each run in one piece.
const MAX_RUN: usize = 48;

/// Names in the order of their hashes, which repeats but is not sorted: sorted replies hide client bugs.
#[derive(Clone, Debug, Default)]
pub(crate) struct ChildSet {
    count: usize,
    /// Each run is filed under the highest hash that it may hold.
    runs: OrdMap<u64, Children>,
}

fn rank(name: &[u8]) -> (u64, &[u8]) {
    (xxh3_64(name), name)
}

impl ChildSet {
    /// Quicker than adding distinct names one by one.
    pub fn of<'a>(names: impl Iterator<Item = &'a str>) -> Self {
        let mut ranked: Vec<_> = names.map(|name| (xxh3_64(name.as_bytes()), name)).collect();
        ranked.sort_unstable();
        let (mut runs, mut rest) = (OrdMap::new(), &ranked[..]);
        while !rest.is_empty() {
            let bound = rest.get(MAX_RUN * 2 / 3).map_or(u64::MAX, |&(hash, _)| hash);
            let (run, later) = rest.split_at(rest.iter().take_while(|&&(hash, _)| hash <= bound).count());
            runs.insert(bound, run.iter().map(|&(_, name)| name).collect());
            rest = later;
        }
        Self { count: ranked.len(), runs }
    }

    pub fn len(&self) -> usize {
        self.count
    }

    pub fn list(&self) -> Children {
        match self.runs.get_min() {
            Some((_, only)) if self.runs.len() == 1 => only.clone(),
            _ => Children::concat(&self.runs.values().collect::<Vec<_>>()),
        }
    }

    /// Adds a name that is absent.
    pub fn insert(&mut self, name: &str) {
        self.count += 1;
        let new = rank(name.as_bytes());
        let Some((_, run)) = self.runs.get_next_mut(&new.0) else {
            self.runs.insert(u64::MAX, Children::from_iter([name]));
            return;
        };
        run.insert(run.iter_bytes().take_while(|&other| rank(other) < new).count(), name);
        if run.len() > MAX_RUN {
            // With a constant here, LLVM unrolls the walk and then takes minutes over its bounds checks.
            let bound = xxh3_64(run.iter_bytes().nth(run.len() / 2).expect("the run is long"));
            let (low, high) =
                run.split_at(run.iter_bytes().take_while(|&name| xxh3_64(name) <= bound).count());
            if !high.is_empty() {
                *run = high;
                self.runs.insert(bound, low);
            }
        }
    }

    /// Removes a name that is present.
    pub fn remove(&mut self, name: &str) {
        self.count -= 1;
        let (&bound, run) = self.runs.get_next_mut(&xxh3_64(name.as_bytes())).expect("a child has a run");
        let place =
            run.iter_bytes().position(|other| other == name.as_bytes()).expect("a child is in its run");
        run.remove(place);
        if run.is_empty() {
            self.runs.remove(&bound);
        }
    }
}

/// Where the runs are cut depends on the past, and does not count.
impl PartialEq for ChildSet {
    fn eq(&self, other: &Self) -> bool {
        self.runs
            .values()
            .flat_map(Children::iter_bytes)
            .eq(other.runs.values().flat_map(Children::iter_bytes))
    }
}

impl Eq for ChildSet {}
