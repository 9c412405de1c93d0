//! Our server beside Apache ZooKeeper.

use anyhow::Result;

use super::load::{Load, Operation};
use super::rig::{Cluster, Rig};
use super::table::{Samples, Target};
use super::usage;
use crate::peers::Server;

const SERVERS: [Server; 2] = [Server::Apache, Server::Zksim];
const SIZES: [(usize, &str); 2] = [(1, "1 server"), (3, "3 servers")];
const GET_AND_SET: &[Operation] = &[Operation::Get, Operation::Set];

/// A measurement that is taken for each size of ensemble and each operation.
struct Series {
    row: &'static str,
    operations: &'static [Operation],
    unit: &'static str,
    samples: u64,
    target: Target,
}

impl Series {
    /// The two sides take turns, so that a change in the machine's mood touches both.
    async fn measure(
        self,
        rig: &Rig,
        sample: impl AsyncFn(&Cluster, Operation) -> Result<f64>,
    ) -> Result<()> {
        for (nodes, size) in SIZES {
            for &operation in self.operations {
                let mut sides = <[Samples; 2]>::default();
                for _ in rig.samples(self.samples) {
                    for (server, samples) in SERVERS.into_iter().zip(&mut sides) {
                        samples.push(sample(rig.warmed(server, nodes).await?, operation).await?);
                    }
                }
                let work = format!("{}, {size}: {}", operation.name(), self.unit);
                rig.tables.compare(self.row, &work, Some(&sides[0]), &sides[1], self.target)?;
            }
        }
        Ok(())
    }
}

pub async fn pipelined(rig: &Rig) -> Result<()> {
    let sample = async |cluster: &Cluster, operation| {
        Ok(Load::pipelined(&cluster.addresses, operation, rig.millis(1000))
            .run()
            .await?
            .operations_per_second)
    };
    let target = Target::Times(2.0);
    Series { row: "pipelined", operations: GET_AND_SET, unit: "requests/s", samples: 5, target }
        .measure(rig, sample)
        .await
}

pub async fn single(rig: &Rig) -> Result<()> {
    let sample = async |cluster: &Cluster, operation| {
        Ok(Load::single(&cluster.addresses, operation, rig.millis(500)).run().await?.p50_millis)
    };
    let target = Target::TimesLess(2.0);
    Series { row: "single", operations: GET_AND_SET, unit: "median ms", samples: 5, target }
        .measure(rig, sample)
        .await
}

pub async fn cpu(rig: &Rig) -> Result<()> {
    let sample = async |cluster: &Cluster, operation| {
        // Enough for some tens of the ticks in which CPU time is counted, even on our side.
        let count = match operation {
            Operation::Get => 120_000,
            Operation::Set => 60_000,
            Operation::Create => 30_000,
        };
        Ok(rig.curator().await?.operate(cluster, operation, rig.count(count)).await? * 1e6)
    };
    let (operations, unit) = (&[Operation::Get, Operation::Set, Operation::Create], "µs of server CPU each");
    Series { row: "cpu", operations, unit, samples: 3, target: Target::TimesLess(4.0) }
        .measure(rig, sample)
        .await
}

pub async fn memory(rig: &Rig) -> Result<()> {
    let (count, mut sides) = (rig.count(100_000), <[Samples; 2]>::default());
    for _ in rig.samples(3) {
        for (server, samples) in SERVERS.into_iter().zip(&mut sides) {
            let cluster = rig.fresh(server, 3).await?;
            Load::counted(&cluster.addresses, Operation::Create, count).run().await?;
            let mut peaks = cluster.ensemble.process_ids().map(usage::peak_mebibytes);
            samples.push(peaks.try_fold(0.0, |most, peak| peak.map(|peak| peak.max(most)))?);
        }
    }
    let work = format!("{count} nodes of 100 B, the largest of 3 servers: peak resident MiB");
    rig.tables.compare("memory", &work, Some(&sides[0]), &sides[1], Target::Below(64.0))
}
