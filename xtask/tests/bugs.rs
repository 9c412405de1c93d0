//! `bugs`, on this checkout and on tiny ones whose search is a fake.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

const MANIFEST: &str = r#"
package = { name = "zksim-hunt", edition = "2024" }
profile.mutant.inherits = "dev"
[workspace]
"#;
/// Reports seven seeds and no failure.
const SEARCH: &str = r#"fn main() { println!("[7, null]"); }"#;

/// The exit code, standard output and standard error.
fn bugs(folder: &Path, words: &[&str]) -> (i32, String, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_zksim"));
    let output = command.arg("bugs").args(words).current_dir(folder).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
}

/// Each bug is a name, a file, the text to find and its replacement.
fn checkout(mutations: &[[&str; 4]]) -> TempDir {
    let folder = TempDir::new().unwrap();
    let write = |file: &str, text: &str| {
        let file = folder.path().join(file);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, text).unwrap();
    };
    write("Cargo.toml", MANIFEST);
    write("src/main.rs", SEARCH);
    for [name, file, find, replace] in mutations {
        let edit = format!("{{ file = '{file}', find = '{find}', replace = '{replace}' }}");
        write(
            &format!("xtask/bugs/{name}.toml"),
            &format!("sources = ['s']\nmistake = 'm'\nedits = [{edit}]"),
        );
    }
    folder
}

#[test]
fn every_mutation_applies() {
    let (code, _, errors) = bugs(Path::new(env!("CARGO_MANIFEST_DIR")), &["--check"]);
    assert_eq!(code, 0, "{errors}");
}

#[test]
fn a_mutation_that_cannot_be_planted_is_named() {
    let folder = checkout(&[
        ["stale", "src/main.rs", "gone", "new"],
        ["vague", "src/main.rs", "l", "new"],
        ["outside", "../main.rs", "main", "new"],
    ]);
    for (name, cause) in [
        ("stale", "stale.toml does not apply to src/main.rs: `gone` occurs 0 times"),
        ("vague", "`l` occurs 3 times"),
        ("outside", "not a path within the checkout"),
        ("other", "the choices are outside, stale, vague"),
    ] {
        let (code, _, errors) = bugs(folder.path(), &["--check", name]);
        assert!(code == 2 && errors.contains(cause), "{code}: {errors}");
    }
}

#[test]
fn neither_a_failed_build_nor_a_quiet_search_is_a_catch() {
    let folder =
        checkout(&[["broken", "src/main.rs", "fn main", "fn ("], ["quiet", "src/main.rs", "7", "8"]]);
    let (code, json, _) = bugs(folder.path(), &["--walks", "0", "--json"]);
    let board: Value = serde_json::from_str(&json).unwrap();
    assert_eq!((code, &board["summary"]["caught"]), (2, &0.into()));
    assert!(board["bugs"][0]["error"].as_str().unwrap().contains("does not compile"));
    assert_eq!(board["bugs"][1]["simulator"]["seeds"], 8, "only its own mutation is in: {board}");
    assert_eq!(fs::read_to_string(folder.path().join("src/main.rs")).unwrap(), SEARCH);

    let (code, table, _) = bugs(folder.path(), &["quiet", "--walks", "0", "--markdown"]);
    assert!(code == 3 && table.contains("| [quiet](s) | MISSED | nothing | 8 |"), "{code}: {table}");
}
