use zksim_scenarios::{BUILT_IN, Scenario};

#[track_caller]
fn check(text: &str, line: usize, cause: &str) {
    let error = Scenario::parse("mine.toml", text).unwrap_err().to_string();
    assert!(error.starts_with(&format!("mine.toml:{line}: ")) && error.contains(cause), "{error}");
}

#[track_caller]
fn check_fault(keys: &str, cause: &str) {
    check(&format!("[[clients]]\ncount = 2\n\n[[faults]]\n{}", keys.replace(", ", "\n")), 4, cause);
}

#[test]
fn a_misspelling_is_named_with_its_line_and_the_choices() {
    check("[[clients]]\n\nruonds = 3", 3, "unknown field `ruonds`, expected one of `recipe`");
    check("[[clients]]\nrecipe = 'fiar'", 2, "unknown variant `fiar`, expected one of `fair`");
    check("\n[clients]\ncount = 2", 2, "start each with the line [[clients]]");
    check("\n[[cluster]]\nservers = 5", 2, "start it with the line [cluster]");
    check("[[clients]]\nrecipe = fair", 2, "go in straight quotes");
    check("[[clients]]\ncount = 1..3", 2, "go in straight quotes");
    check("[[faults]]\nkind = ['kill', 'paws']", 2, "unknown variant `paws`");
    check("[[faults]]\nkind = 'kill'\ntarget = 'boss'", 3, "the choices are leader, follower");
}

#[test]
fn a_value_out_of_range_is_named_with_its_line_and_the_limits() {
    check("[cluster]\nservers = 4", 2, "1, 3 or 5");
    check("[[clients]]\n[[clients]]\nhold = '1ms'\ncount = 20000", 4, "must be from 0 to 10000");
    check("[[clients]]\ncount = 6000\n[[clients]]\ncount = 6000", 4, "at most 10000");
    check("[[clients]]\ncount = -1", 2, "not a whole number");
    check("[[clients]]\nhold = 5", 2, "`5` is not a duration");
    check("[[clients]]\nhold = '3s..1s'", 2, "runs backwards");
    check("[[clients]]\npath = 'locks'", 2, "must start with '/'");
    check("time_limit = '9years'", 1, "to 1day");
    check("fault_percent = [50, 101]", 1, "must be from 0 to 100");
}

#[test]
fn a_fault_that_cannot_happen_is_refused() {
    check_fault("kind = 'kill', target = 'server-4'", "only 3 servers");
    check_fault("kind = 'kill', target = 'client-3'", "only 2 clients");
    check_fault("kind = 'disk-full', target = 'holder'", "can only strike a server");
    check_fault("kind = 'lose-reply', target = 'leader'", "can only strike a client");
    check_fault("kind = 'kill', target = 'source'", "needs `on`");
    check_fault("kind = 'kill', target = 'leader', on = 'granted', source = 'leader'", "never happens at");
    check_fault("kind = 'delay', target = 'leader'", "needs `by`");
    check("[[clients]]\n[[faults]]\nkind = 'kill'\ntarget = 'leader'\nat = '5m'", 5, "could never strike");
    let aimed =
        "[[clients]]\n[[faults]]\nkind = 'lose-reply'\ntarget = 'client'\noperation = 'multi'\npath = '/a'";
    assert!(Scenario::parse("mine.toml", aimed).unwrap_err().cause.contains("no path of its own"));
    check_fault("kind = 'reset', target = 'leader', for = '1s'", "`for` applies only to");
}

#[test]
fn a_newer_format_is_refused_before_its_keys_are_judged() {
    check("future = true\nformat = 2", 2, "format 2");
}

#[test]
fn files_saved_on_windows_read_the_same() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let load = |bytes: &[u8]| {
        std::fs::write(&file, bytes).unwrap();
        Scenario::load(file.path()).unwrap()
    };
    for (_, text) in BUILT_IN {
        let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert_eq!(load(windows.as_bytes()), load(text.as_bytes()));
        assert_eq!(load(&utf16), load(text.as_bytes()));
    }
}

#[test]
fn an_oversized_file_is_refused() {
    let file = tempfile::NamedTempFile::new().unwrap();
    file.as_file().set_len(1 << 30).unwrap();
    assert!(Scenario::load(file.path()).unwrap_err().cause.contains("at most 4 MiB"));
}

#[test]
fn groups_that_would_spoil_each_others_node_are_refused() {
    for (first, second, cause) in [
        ("recipe = 'naive'", "path = '/naive'", "`fair` and `naive` cannot share a `path`"),
        ("recipe = ['fair', 'semaphore']", "path = '/semaphore'", "`fair` and `semaphore` cannot"),
        ("recipe = 'provider'", "path = '/registry'", "`fair` and `provider` cannot"),
        ("recipe = 'operations'", "path = '/operations/a'", "one inside the other"),
        ("path = '/naive/a'", "recipe = 'naive'", "one inside the other"),
        ("recipe = 'naive'", "recipe = 'naive'\nspread = 2", "with `spread` and one without"),
        ("recipe = 'semaphore'", "recipe = 'semaphore'\npermits = 3", "different `permits`"),
        ("recipe = 'naive'", "recipe = 'reads'\npath = '/naive'", "`reads` and `naive` cannot"),
        ("resource = 'fenced'", "resource = 'unfenced'", "a fenced and an unfenced"),
    ] {
        let text = format!("[[clients]]\n{first}\n[[clients]]\n{second}");
        let error = Scenario::parse("mine.toml", &text).unwrap_err();
        assert!(error.line >= Some(3) && error.cause.contains(cause), "{text}\n{error}");
    }
    let neighbours =
        "clients = [{path = '/a'}, {path = '/a', recipe = 'latch'}, {path = '/a-b', recipe = 'naive'}]";
    Scenario::parse("mine.toml", neighbours).unwrap();
    let nested = "clients = [{path = '/a'}, {path = '/a/b', recipe = 'read-write'}]";
    Scenario::parse("mine.toml", nested).unwrap();
    Scenario::parse("mine.toml", "clients = [{path = '/a'}, {path = '/a', recipe = 'reads'}]").unwrap();
}

#[test]
fn whatever_a_seed_draws_can_be_written_out_and_read_back() {
    let text = "heal_by = '5s..1m'\n[[clients]]\nrecipe = ['latch', 'sequential-ids']\nhold = '1ms'\n\
                [[faults]]\nkind = 'reset'\ntarget = 'leader'\nat = '1s..1m'";
    let scenario = Scenario::parse("mine.toml", text).unwrap();
    for fixed in (0..50).map(|seed| scenario.fixed(seed)) {
        assert_eq!(Scenario::parse("mine.toml", &fixed.to_toml()).as_ref(), Ok(&fixed));
    }
}

#[test]
fn the_corpus_stays_readable() {
    for file in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/corpus")).unwrap() {
        assert!(Scenario::load(&file.unwrap().path()).unwrap().seed.is_some());
    }
}

#[test]
fn settings_that_would_blame_correct_code_are_refused() {
    check(
        "time_limit = '1m'\n[[clients]]\n[[faults]]\nkind = 'kill'\ntarget = 'leader'",
        1,
        "lower `heal_by`",
    );
    check("[[clients]]\nrecipe = 'sequential-ids'\nhold = '1s'", 3, "holds something");
}
