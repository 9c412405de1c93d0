use std::fs;

use super::*;

const STANDALONE: &str = "dataDir=DATA\nclientPort=2181\n";
const ENSEMBLE: &str =
    "dataDir=DATA\nserver.1=a:2888:3888;2181\nserver.2=[::1]:2889:3889:participant;0.0.0.0:2182\n";

/// The settings with the folder left out, and the warnings; or the error.
fn read(zoo_cfg: &str, myid: Option<&str>) -> Result<(ServerConfig, Vec<String>), String> {
    let folder = tempfile::tempdir().unwrap();
    let (file, path) = (folder.path().join("zoo.cfg"), folder.path().to_str().unwrap());
    fs::write(&file, zoo_cfg.replace("DATA", path)).unwrap();
    if let Some(myid) = myid {
        fs::write(folder.path().join("myid"), myid).unwrap();
    }
    let tidy = |message: &str| message.replace(&format!("{path}/"), "");
    let (config, warnings) = ServerConfig::read(&file).map_err(|error| tidy(&error.to_string()))?;
    assert_eq!(config.data_dir, folder.path());
    let config = ServerConfig { data_dir: ServerConfig::default().data_dir, ..config };
    Ok((config, warnings.iter().map(|warning| tidy(warning)).collect()))
}

#[test]
fn a_minimal_file_gives_the_defaults_on_loopback() {
    assert_eq!(read(STANDALONE, None), Ok((ServerConfig::default(), Vec::new())));
}

#[test]
fn every_key_reaches_its_setting() {
    let keys = "tickTime=100\ninitLimit=7\nsyncLimit=3\ndataLogDir=/var/journaux-é\nclientPortAddress=::1\n\
                minSessionTimeout=150\nmaxSessionTimeout=-1\nmaxClientCnxns=0\nsnapCount=50\nsnapSizeLimitInKb=2\n\
                autopurge.snapRetainCount=5\nautopurge.purgeInterval=1\n4lw.commands.whitelist=ruok , mntr\n\
                znode.container.checkIntervalMs=250\ncommitLogCount=9\n";
    let expected = ServerConfig {
        tick: Duration::from_millis(100),
        init_limit: 7,
        sync_limit: 3,
        log_dir: Some("/var/journaux-é".into()),
        client_address: "[::1]:2181".into(),
        min_session_timeout: Some(Duration::from_millis(150)),
        max_client_connections: 0,
        snapshot_count: 50,
        snapshot_log_bytes: 2048,
        snapshots_kept: Some(5),
        four_letter_words: ["mntr", "ruok", "srvr"].map(String::from).into(),
        reap_interval: Duration::from_millis(250),
        diff_entries: 9,
        ..ServerConfig::default()
    };
    assert_eq!(read(&format!("{STANDALONE}{keys}"), None), Ok((expected, Vec::new())));
    let (never_purged, _) = read(&format!("{STANDALONE}autopurge.purgeInterval=0"), None).unwrap();
    assert_eq!(never_purged.snapshots_kept, None);
}

#[test]
fn myid_picks_the_server_line_and_its_client_address() {
    let peers = BTreeMap::from([(ServerId(1), "a:2888".into()), (ServerId(2), "[::1]:2889".into())]);
    for (myid, id, address) in [("1", 1, "127.0.0.1:2181"), ("\u{feff} 2 \r\n\r\n", 2, "0.0.0.0:2182")] {
        let (config, _) = read(ENSEMBLE, Some(myid)).unwrap();
        assert_eq!((config.id, &config.peers, &*config.client_address), (ServerId(id), &peers, address));
    }
}

#[test]
fn printed_settings_read_back_the_same() {
    let common = "dataLogDir=/lo\\\\gs\ntickTime=100\ninitLimit=7\nsyncLimit=3\nminSessionTimeout=150\n\
                  maxSessionTimeout=900\nmaxClientCnxns=0\nsnapCount=50\n4lw.commands.whitelist=ruok\n\
                  znode.container.checkIntervalMs=250\ncommitLogCount=9\n";
    for zoo_cfg in [
        format!("{STANDALONE}{common}clientPortAddress=::1\nsnapSizeLimitInKb=-1\nautopurge.purgeInterval=0"),
        format!("{ENSEMBLE}{common}snapSizeLimitInKb=2\nautopurge.snapRetainCount=5"),
    ] {
        let (config, _) = read(&zoo_cfg, Some("2")).unwrap();
        let printed = ServerConfig { data_dir: "DATA".into(), ..config.clone() }.to_string();
        assert_eq!(read(&printed, Some("2")), Ok((config, Vec::new())), "{printed}");
    }
}

#[test]
fn a_file_saved_on_windows_or_spaced_by_hand_means_the_same() {
    let spelt = "\u{feff}dataDir : DATA \t\r\n\r\n# Clients\r\n  clientPort 21\\\r\n   81  ";
    assert_eq!(read(spelt, None), read(STANDALONE, None));
}

#[test]
fn unknown_and_repeated_keys_warn() {
    let (_, warnings) = read(&format!("{STANDALONE}sslQuorum=false\nclientPort=2182"), None).unwrap();
    let expected = [
        "zoo.cfg: line 3: sslQuorum=false: ignored, since this server has no such setting",
        "zoo.cfg: line 4: clientPort=2182: replaces line 2",
    ];
    assert_eq!(warnings, expected);
}

#[test]
fn a_bad_line_stops_start_up_with_its_place_and_cause() {
    for (line, cause) in [
        ("tickTime=0", "from 1 to"),
        ("tickTime=2s", "a whole number"),
        ("tickTime=\"2000\"", "quotes"),
        ("clientPort=65536", "from 0 to 65535"),
        ("clientPortAddress=localhost:2181", "without a port"),
        ("dataLogDir=/logs # fast disk", "would be part of it"),
        ("dataLogDir=/logs\t# fast disk", "would be part of it"),
        ("secureClientPort=2281", "no TLS or SASL"),
        ("zookeeper.authProvider.1=x", "no TLS or SASL"),
        ("quorum.auth.enableSasl=true", "no TLS or SASL"),
        ("server.1=a", "HOST:PORT:PORT"),
        ("server.1=a:1:2:observer", "observers"),
        ("server.300=a:1:2", "from 0 to 255"),
        ("Server.1=a:1:2", "lower case"),
        ("weight.1=2", "plain majorities"),
    ] {
        let error = read(&format!("{STANDALONE}{line}"), None).unwrap_err();
        assert!(error.starts_with(&format!("zoo.cfg: line 3: {line}: ")) && error.contains(cause), "{error}");
    }
    assert!(!read("ssl.keyStore.password=hunter2", None).unwrap_err().contains("hunter2"));
}

#[test]
fn settings_that_do_not_fit_together_stop_start_up() {
    for (zoo_cfg, myid, cause) in [
        ("clientPort=1", None, "zoo.cfg: dataDir is not set"),
        ("dataDir=DATA", None, "zoo.cfg: clientPort is not set"),
        (&format!("{STANDALONE}maxSessionTimeout=10"), None, "zoo.cfg: minSessionTimeout (4000) is above"),
        (ENSEMBLE, None, "myid: No such file"),
        (ENSEMBLE, Some("one"), "myid: expected a whole number"),
        (ENSEMBLE, Some("3"), "zoo.cfg: myid is 3, but there is no server.3"),
        (&format!("{ENSEMBLE}clientPort=9"), Some("1"), "zoo.cfg: clientPort is 9, but server.1 says 2181"),
        (&format!("{ENSEMBLE}server.3=a:2888:3890"), Some("1"), "zoo.cfg: server.3 shares the address"),
    ] {
        let error = read(zoo_cfg, myid).unwrap_err();
        assert!(error.starts_with(cause), "{error}");
    }
}
