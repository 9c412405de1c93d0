//! Unmodified Java and Python clients on our server.

use anyhow::{Result, ensure};

use super::Setting;
use crate::peers::{Ensemble, Program, SHORT_LIVED_JVM};

pub(super) async fn curator(setting: &Setting) -> Result<()> {
    let check = async |ensemble: &mut Ensemble| {
        let mut java = setting.peers.curator(SHORT_LIVED_JVM).await?;
        java.args(["CuratorRecipes", &ensemble.connect_string()]);
        work_through_crashes(setting, ensemble, Program::start("Curator", java)?).await
    };
    setting.on_each_size(check).await
}

pub(super) async fn kazoo(setting: &Setting) -> Result<()> {
    let check = async |ensemble: &mut Ensemble| {
        let mut python = setting.peers.python(&["kazoo"]).await?;
        python.args(["xtask/peers/kazoo_recipes.py", &ensemble.connect_string()]);
        work_through_crashes(setting, ensemble, Program::start("kazoo", python)?).await
    };
    setting.on_each_size(check).await
}

/// The program runs its recipes without a break, and says when each has made some more progress.
async fn work_through_crashes(
    setting: &Setting,
    ensemble: &mut Ensemble,
    mut program: Program,
) -> Result<String> {
    let crashes = setting.rounds(1, 5);
    program.ask("work", "every recipe has worked").await?;
    for _ in 0..crashes {
        ensemble.crash_leader().await?;
        program.ask("work", "every recipe has worked").await?;
    }
    program.finish(0).await?;
    Ok(format!("leader kills: {crashes}; turns: {}", program.expect("turns:").await?))
}

/// Commands, each with what zkCli must then print.
type Dialogue = [(&'static str, &'static [&'static str])];

const BEFORE_THE_CRASH: &Dialogue = &[
    ("create /cli first", &["Created /cli"]),
    ("create -s /cli/job- x", &["Created /cli/job-0000000000"]),
    ("create -e -s /cli/lock- x", &["Created /cli/lock-0000000001"]),
    ("create /cli/lock-0000000001/child", &["Ephemerals cannot have children"]),
    ("create -c /box", &["Created /box"]),
    ("create /box/item", &["Created /box/item"]),
    ("create /cli", &["Node already exists: /cli"]),
    ("delete /cli", &["Node not empty: /cli"]),
    ("get -w /cli", &["first"]),
    ("set /cli second", &["type:NodeDataChanged path:/cli"]),
    ("set -v 0 /cli third", &["version No is not valid"]),
    ("ls -w /cli", &["[job-0000000000, lock-0000000001]"]),
    ("create /cli/more", &["Created /cli/more", "type:NodeChildrenChanged path:/cli"]),
    ("addWatch /brief", &[]),
    ("create -t 300 /brief", &["type:NodeCreated path:/brief", "type:NodeDeleted path:/brief"]),
    ("stat -w /cli/job-0000000000", &["dataLength = 1"]),
    ("addauth digest ann:secret", &[]),
    ("create /private hidden auth::cdrwa", &["Created /private"]),
    ("getAcl /private", &["'digest,'ann:"]),
    ("whoami", &["digest: ann"]),
    ("get -w /box", &["null"]),
];

const AFTER_THE_CRASH: &Dialogue = &[
    ("get /private", &["hidden"]),
    ("getEphemerals /cli", &["[/cli/lock-0000000001]"]),
    ("delete /box/item", &["type:NodeDeleted path:/box"]),
    ("deleteall /cli", &["type:NodeDeleted path:/cli/job-0000000000"]),
    ("ls /", &["[private, zookeeper]"]),
];

pub(super) async fn zkcli(setting: &Setting) -> Result<()> {
    let check = async |ensemble: &mut Ensemble| {
        // On the leader alone, so that its death is sure to cost the connection.
        let leader = ensemble.leader().await?;
        let mut java = setting.peers.zookeeper(SHORT_LIVED_JVM).await?;
        java.args(["org.apache.zookeeper.ZooKeeperMain", "-timeout", "100000", "-server"]);
        java.arg(ensemble.address(leader).to_string());
        let mut cli = Program::start("zkCli", java)?;
        cli.expect("state:SyncConnected type:None").await?;
        converse(&mut cli, BEFORE_THE_CRASH).await?;

        ensemble.crash_leader().await?;
        cli.expect("state:SyncConnected type:None").await?;
        converse(&mut cli, AFTER_THE_CRASH).await?;
        ensure!(cli.claim("state:Expired").is_none(), "the session expired");
        cli.say("quit").await;
        cli.finish(0).await?;
        Ok(format!("{} commands answered as expected", BEFORE_THE_CRASH.len() + AFTER_THE_CRASH.len()))
    };
    setting.on_each_size(check).await
}

async fn converse(cli: &mut Program, dialogue: &Dialogue) -> Result<()> {
    for (command, answers) in dialogue {
        cli.say(command).await;
        for answer in *answers {
            cli.expect(answer).await?;
        }
    }
    Ok(())
}
