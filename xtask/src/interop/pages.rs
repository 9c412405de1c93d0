//! The timeline and the report in a real browser, under a real pointer and keys.

mod browser;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use tokio::process::Command;

use self::browser::{Browser, Holding};
use super::Setting;
use crate::terminal::print;

/// It would add an element, and run, if a page took it for HTML.
const MARKUP: &str = "<img src=x onerror=injected()>";

/// The labels of charts that overlap another, or leave their chart.
const CROWDED_LABELS: &str = "[...document.querySelectorAll('svg')].flatMap((chart) => {
    const frame = chart.getBoundingClientRect();
    const labels = [...chart.querySelectorAll('text')].map((it) => [it.textContent.trim(), it.getBoundingClientRect()]);
    const meet = (a, b) => a.left < b.right && b.left < a.right && a.top + 2 < b.bottom && b.top + 2 < a.bottom;
    const leaves = (a) => a.left < frame.left || a.right > frame.right || a.top < frame.top || a.bottom > frame.bottom;
    return labels.filter(([, a]) => leaves(a) || labels.some(([, b]) => a !== b && meet(a, b))).map(([text]) => text);
})";

pub(super) async fn run(_: &Setting) -> Result<()> {
    let (mut browser, folder) = (Browser::start().await?, tempfile::tempdir()?);
    let folder = folder.path();

    browser.open(&timeline(folder, "pitfall-cut-off-follower", 1).await?, "#rows tr").await?;
    opens_at_the_violation(&mut browser).await?;
    zooms_and_pans(&mut browser).await?;
    filters(&mut browser).await?;
    print("  a failure opens at its violation; buttons, keys, drags, the wheel and filters work")?;

    browser.open(&timeline(folder, "lock-storm", 0).await?, "#rows tr").await?;
    finds_one_client_in_a_thousand(&mut browser).await?;
    print("  the storm's 1,000 lanes fit, scroll and filter")?;

    let scenario = format!("{MARKUP}.toml");
    std::fs::write(
        folder.join(&scenario),
        format!("[[clients]]\ncount = 3\nrounds = 3\npath = '/{MARKUP}'"),
    )?;
    zksim(folder, &["report", &scenario, "--runs", "1", "--out", "own"], 0).await?;
    for (page, place) in [("own/timeline.html", "#rows"), ("own/index.html", "svg")] {
        browser.open(&folder.join(page), "#rows tr, svg").await?;
        let text: String = browser.ask(&format!("document.querySelector('{place}').textContent")).await?;
        ensure!(text.contains(MARKUP), "{page} does not show the user's text");
        ensure!(
            browser.ask::<bool>("document.images.length === 0").await?,
            "{page} took the user's text for HTML"
        );
    }
    print("  markup in a file's name and a lock's path stays text")?;

    zksim(folder, &["report", "--runs", "1", "--clients", "10,30", "--out", "standard"], 0).await?;
    browser.open(&folder.join("standard/index.html"), "#dead-holder svg").await?;
    let crowded: Vec<String> = browser.ask(CROWDED_LABELS).await?;
    ensure!(crowded.is_empty(), "these labels collide or are cut off: {crowded:?}");
    let charts: usize = browser.ask("document.querySelectorAll('svg').length").await?;
    print(format_args!("  no labels collide in the report's {charts} charts"))?;
    browser.close().await
}

async fn zksim(folder: &Path, arguments: &[&str], code: i32) -> Result<()> {
    let mut command = Command::new(std::env::current_exe()?);
    let output = command.args(arguments).current_dir(folder).kill_on_drop(true).output().await?;
    ensure!(output.status.code() == Some(code), "zksim {arguments:?} gave {output:?}");
    Ok(())
}

async fn timeline(folder: &Path, scenario: &str, code: i32) -> Result<PathBuf> {
    let page = format!("{scenario}.html");
    zksim(folder, &["sim", scenario, "--seed", "42", "--timeline", &page], code).await?;
    Ok(folder.join(page))
}

/// The numbers in an element's text.
async fn numbers(browser: &mut Browser, selector: &str) -> Result<Vec<f64>> {
    let text = browser.text(selector).await?.replace(',', "");
    Ok(text.split_whitespace().filter_map(|word| word.parse().ok()).collect())
}

/// The start and the length of what is in view, in seconds.
async fn view(browser: &mut Browser) -> Result<(f64, f64)> {
    let ends = numbers(browser, "#window").await?;
    Ok((ends[0], ends[1] - ends[0]))
}

async fn events_listed(browser: &mut Browser) -> Result<f64> {
    Ok(numbers(browser, "#count").await?[0])
}

async fn picture(browser: &mut Browser) -> Result<String> {
    browser.ask("document.querySelector('#lanes').toDataURL()").await
}

async fn tooltip(browser: &mut Browser, across: f64, down: f64) -> Result<String> {
    let point = browser.point("#lanes", across, down).await?;
    browser.hover(point).await?;
    browser.text("#tooltip").await
}

async fn opens_at_the_violation(browser: &mut Browser) -> Result<()> {
    let current = browser.text("#rows [aria-current]").await?;
    ensure!(current.contains("mutual-exclusion broke"), "the list opens at {current:?}");
    let (broke, (from, length)) = (numbers(browser, "#rows [aria-current]").await?[0], view(browser).await?);
    ensure!(0.0 < from && (from..from + length).contains(&broke), "{length} s from {from} s are in view");

    // Just after the violation, two clients believe that they hold, and the servers have one of them first in line.
    let mut states = BTreeMap::new();
    for step in 10..40 {
        let text = tooltip(browser, 0.95, f64::from(step) / 40.0).await?;
        states.insert(text.split(' ').next().map(str::to_owned), text);
    }
    let lanes_with = |state| states.values().filter(|text| text.contains(state)).count();
    ensure!(
        (lanes_with("believes: holds"), lanes_with("first in line")) == (2, 1),
        "the lanes say {states:?}"
    );
    Ok(())
}

async fn zooms_and_pans(browser: &mut Browser) -> Result<()> {
    enum Act {
        Click(&'static str),
        Press(&'static str),
        Drag(Holding),
        Wheel,
    }
    use Act::*;
    let opening = view(browser).await?;
    browser.click("#whole").await?;
    ensure!(view(browser).await?.0 == 0.0, "the whole run does not start at 0");

    // Each with how it scales the view, or else how far it moves it, as a share of its length.
    let acts = [
        (Click("#zoom-in"), 0.5, None),
        (Press("+"), 0.5, None),
        (Click("#earlier"), 1.0, Some(-0.25)),
        (Press("ArrowLeft"), 1.0, Some(-0.25)),
        (Click("#later"), 1.0, Some(0.25)),
        (Drag(Holding::Nothing), 1.0, Some(-0.28)),
        (Drag(Holding::Shift), 0.28, None),
        (Wheel, 0.61, None),
        (Click("#zoom-out"), 2.0, None),
    ];
    let (left, right) = (browser.point("#lanes", 0.5, 0.5).await?, browser.point("#lanes", 0.75, 0.5).await?);
    for (place, (act, scale, shift)) in (1..).zip(acts) {
        let (before, drawn) = (view(browser).await?, picture(browser).await?);
        match act {
            Click(button) => browser.click(button).await?,
            Press(key) => browser.press(key).await?,
            Drag(key) => browser.drag(left, right, key).await?,
            Wheel => browser.wheel(left, -100.0, Holding::Control).await?,
        }
        let after = view(browser).await?;
        let is_near = |seen: f64, expected: f64| (seen / expected - 1.0).abs() < 0.1;
        let has_moved = shift.is_none_or(|shift| is_near((after.0 - before.0) / before.1, shift));
        ensure!(
            has_moved && is_near(after.1 / before.1, scale),
            "act {place} took the view from {before:?} to {after:?}"
        );
        ensure!(picture(browser).await? != drawn, "act {place} did not redraw the lanes");
    }

    browser.click("#rows tr").await?;
    ensure!(view(browser).await?.0 == 0.0, "a click on the first event did not bring it into view");
    browser.click("#violations button").await?;
    ensure!(view(browser).await? == opening, "a click on the violation did not return to it");
    Ok(())
}

async fn filters(browser: &mut Browser) -> Result<()> {
    for checkbox in ["#involved", "#kinds label:nth-child(6)", "#kinds label:nth-child(7)"] {
        let before = events_listed(browser).await?;
        browser.click(checkbox).await?;
        ensure!(events_listed(browser).await? > before, "{checkbox} added no events");
    }
    let count = numbers(browser, "#count").await?;
    ensure!(count[0] == count[1], "with no filter, {} of {} events are listed", count[0], count[1]);

    browser.fill("#search", "holds with").await?;
    let rows: Vec<String> = browser
        .ask("[...document.querySelectorAll('#rows tr:not(.violation)')].map((row) => row.innerText)")
        .await?;
    ensure!(
        rows.len() >= 2 && rows.iter().all(|row| row.contains("HOLDS with")),
        "the search found {rows:?}"
    );
    Ok(())
}

async fn finds_one_client_in_a_thousand(browser: &mut Browser) -> Result<()> {
    let overflows = "((it) => it.scrollHeight > it.clientHeight + 2)(document.querySelector('#scroller'))";
    ensure!(!browser.ask::<bool>(overflows).await?, "the lanes do not fit");
    browser.click("#by-grant").await?;
    browser.click("#compact").await?;
    ensure!(browser.ask::<bool>(overflows).await?, "the lanes still fit at full height");
    browser.ask::<()>("void document.querySelector('#scroller').scrollTo(0, 1e6)").await?;
    let last = tooltip(browser, 0.6, 0.97).await?;
    ensure!(last.starts_with("client-1000 "), "the last lane is {last:?}");

    let first_page = browser.text("#rows").await?;
    browser.click("#list-later").await?;
    ensure!(browser.text("#rows").await? != first_page, "the list did not turn its page");

    browser.fill("#clients", "777").await?;
    let only = tooltip(browser, 0.6, 0.9).await?;
    ensure!(only.starts_with("client-777 "), "the filter left {only:?}");
    let rows = browser.text("#rows").await?;
    ensure!(rows.matches("HOLDS").count() == 1, "one client's events are {rows}");
    Ok(())
}
