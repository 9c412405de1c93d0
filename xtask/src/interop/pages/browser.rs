//! Headless Chromium, driven over its DevTools pipe, so that no port is opened.

use std::path::Path;
use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};
use tokio::time::timeout;

use crate::peers::{PATIENCE, eventually};

const FLAGS: [&str; 10] = [
    "--headless",
    "--remote-debugging-pipe",
    "--window-size=1400,1000",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
];

/// The keys that may be held during a drag or a turn of the wheel, as DevTools numbers them.
#[derive(Clone, Copy)]
pub enum Holding {
    Nothing = 0,
    Control = 2,
    Shift = 8,
}

/// A browser with one tab. Any exception in a page is an error of the call that follows it.
pub struct Browser {
    child: Child,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
    tab: Option<Value>,
    calls: u64,
    _profile: TempDir,
}

impl Browser {
    pub async fn start() -> Result<Self> {
        let version = Command::new("chromium").arg("--version").output().await;
        version.context("Chromium is missing: install the Debian package chromium")?;

        let profile = tempfile::tempdir()?;
        let mut shell = Command::new("sh");
        // Chromium reads descriptor 3 and writes descriptor 4.
        shell.args(["-c", r#"exec chromium "$@" 3<&0 4>&1 >/dev/null 2>&1"#, "sh"]).args(FLAGS);
        shell.arg(format!("--user-data-dir={}", profile.path().display()));
        // It refuses to start its sandbox as root.
        shell.args(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
        let mut child = shell.stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true).spawn()?;
        let (input, output) = child.stdin.take().zip(child.stdout.take()).expect("both are piped");

        let output = BufReader::new(output);
        let mut browser = Self { child, input, output, tab: None, calls: 0, _profile: profile };
        let tab = browser.call("Target.createTarget", json!({"url": "about:blank"})).await?;
        let attach = json!({"targetId": tab["targetId"], "flatten": true});
        browser.tab = Some(browser.call("Target.attachToTarget", attach).await?["sessionId"].take());
        browser.call("Runtime.enable", json!({})).await?;
        Ok(browser)
    }

    pub async fn close(mut self) -> Result<()> {
        drop(self.input);
        timeout(PATIENCE, self.child.wait()).await.context("Chromium did not end")??;
        Ok(())
    }

    async fn call(&mut self, method: &str, params: Value) -> Result<Value> {
        self.calls += 1;
        let mut request = json!({"id": self.calls, "method": method, "params": params});
        if let Some(tab) = &self.tab {
            request["sessionId"] = tab.clone();
        }
        self.input.write_all(format!("{request}\0").as_bytes()).await?;
        loop {
            let mut bytes = Vec::new();
            let read = timeout(PATIENCE, self.output.read_until(0, &mut bytes)).await;
            read.with_context(|| format!("Chromium did not answer {method}"))??;
            let mut message: Value =
                serde_json::from_slice(bytes.strip_suffix(&[0]).context("Chromium ended")?)?;
            ensure!(message["method"] != "Runtime.exceptionThrown", "the page threw {}", message["params"]);
            if message["id"] == self.calls {
                ensure!(message["error"].is_null(), "{method} failed: {}", message["error"]);
                return Ok(message["result"].take());
            }
        }
    }

    /// The value of a JavaScript expression, once the page has drawn what was due.
    pub async fn ask<T: DeserializeOwned>(&mut self, expression: &str) -> Result<T> {
        let script = format!("new Promise(requestAnimationFrame).then(() => ({expression}))");
        let params = json!({"expression": script, "awaitPromise": true, "returnByValue": true});
        let mut answer = self.call("Runtime.evaluate", params).await?;
        ensure!(
            answer["exceptionDetails"].is_null(),
            "`{expression}` threw {}",
            answer["result"]["description"]
        );
        serde_json::from_value(answer["result"]["value"].take()).with_context(|| expression.to_owned())
    }

    /// Opens a file, and waits until it has an element that `selector` matches.
    pub async fn open(&mut self, file: &Path, selector: &str) -> Result<()> {
        self.call("Page.navigate", json!({"url": format!("file://{}", file.display())})).await?;
        let is_ready =
            format!("document.readyState === 'complete' && !!document.querySelector({selector:?})");
        eventually("the page to load", async || Ok(self.ask::<bool>(&is_ready).await?.then_some(()))).await
    }

    pub async fn text(&mut self, selector: &str) -> Result<String> {
        self.ask(&format!("document.querySelector({selector:?}).innerText")).await
    }

    /// The point that lies these shares across and down an element.
    pub async fn point(&mut self, selector: &str, across: f64, down: f64) -> Result<(f64, f64)> {
        let element = format!("document.querySelector({selector:?})");
        let area = format!("{element}.scrollIntoViewIfNeeded(), {element}.getBoundingClientRect()");
        self.ask(&format!("((it) => [it.x + it.width * {across}, it.y + it.height * {down}])(({area}))"))
            .await
    }

    async fn mouse(&mut self, kind: &str, (x, y): (f64, f64), button: &str, key: Holding) -> Result<()> {
        let event =
            json!({"type": kind, "x": x, "y": y, "button": button, "clickCount": 1, "modifiers": key as u8});
        self.call("Input.dispatchMouseEvent", event).await.map(drop)
    }

    pub async fn hover(&mut self, point: (f64, f64)) -> Result<()> {
        self.mouse("mouseMoved", point, "none", Holding::Nothing).await
    }

    pub async fn drag(&mut self, from: (f64, f64), to: (f64, f64), key: Holding) -> Result<()> {
        self.mouse("mousePressed", from, "left", key).await?;
        self.mouse("mouseMoved", to, "left", key).await?;
        self.mouse("mouseReleased", to, "left", key).await
    }

    pub async fn click(&mut self, selector: &str) -> Result<()> {
        let middle = self.point(selector, 0.5, 0.5).await?;
        self.drag(middle, middle, Holding::Nothing).await
    }

    pub async fn wheel(&mut self, (x, y): (f64, f64), down: f64, key: Holding) -> Result<()> {
        let event = json!({"type": "mouseWheel", "x": x, "y": y, "deltaX": 0, "deltaY": down, "modifiers": key as u8});
        self.call("Input.dispatchMouseEvent", event).await.map(drop)
    }

    pub async fn press(&mut self, key: &str) -> Result<()> {
        self.call("Input.dispatchKeyEvent", json!({"type": "keyDown", "key": key})).await.map(drop)
    }

    /// Types over whatever a field holds.
    pub async fn fill(&mut self, selector: &str, text: &str) -> Result<()> {
        self.click(selector).await?;
        self.ask::<()>("document.activeElement.select()").await?;
        self.call("Input.insertText", json!({"text": text})).await.map(drop)
    }
}
