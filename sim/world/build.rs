//! Stops a build without `--cfg madsim` at one message, where the compiler would give dozens.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var_os("CARGO_CFG_MADSIM").is_none() {
        println!(
            "cargo::error=zksim's simulator needs `--cfg madsim`: add `rustflags = [\"--cfg\", \"madsim\"]` under \
             `[build]` in .cargo/config.toml, or set RUSTFLAGS=\"--cfg madsim\""
        );
    }
}
