//! The pages of `bench` and `compare`, in a real browser.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};
use test_support::{run, skip};

use super::compare::FORMAT_1;
use super::program_in;
use crate::assert_says;
use crate::folder::Folder;

const MARKUP: &str = r#"gemm<float>(a&b) "</dd><img src=x>"#;

/// Loads each page and a figure in frames, and reports what the browser has made of them.
const PROBE: &str = r#"<body onload="report.textContent = encodeURIComponent(JSON.stringify(looks()))">
<iframe src="page.html" width="1200"></iframe><iframe src="compared.html" width="1200"></iframe>
<iframe src="stages-medians.svg"></iframe><pre id="report"></pre><script>
const looks = () => [...document.querySelectorAll("iframe")].map(frame => {
  const page = frame.contentDocument, all = selector => [...page.querySelectorAll(selector)];
  const leavesItsPlot = text => {
    const inner = text.getBoundingClientRect(), outer = text.ownerSVGElement.getBoundingClientRect();
    return inner.width && (inner.left < outer.left - 1 || inner.right > outer.right + 1 || inner.bottom > outer.bottom + 1);
  };
  return {
    text: page.body?.innerText,
    plots: all("svg").filter(plot => plot.getBoundingClientRect().height > 80).map(plot => plot.ariaLabel),
    clipped: all("svg text").filter(leavesItsPlot).map(text => text.textContent),
    foreign: all("parsererror, script, img, link, iframe, [src], a:not([href^='#'])").length,
    rows: all("tbody tr").length,
  };
});
</script>"#;

fn percent_decoded(text: &str) -> Vec<u8> {
    let mut parts = text.split('%');
    let mut bytes = parts.next().unwrap().as_bytes().to_vec();
    for part in parts {
        bytes.push(u8::from_str_radix(&part[..2], 16).unwrap());
        bytes.extend(part[2..].bytes());
    }
    bytes
}

#[test]
fn a_browser_shows_the_plots_and_keeps_names_as_text() {
    let works = |name: &&str| {
        Command::new(name).arg("--version").output().is_ok_and(|output| output.status.success())
    };
    let Some(browser) = ["chromium", "google-chrome", "chromium-browser"].into_iter().find(works)
    else {
        return skip("there is no Chromium on PATH");
    };
    let folder = Folder::new();
    let mut results: Value = serde_json::from_str(FORMAT_1).unwrap();
    results["method"]["kernel"] = json!(MARKUP);
    results["runtime"]["path"] = json!(MARKUP);
    results["results"][0]["note"] = json!(MARKUP);
    results["results"][4]["variant"] = json!("<img src=x>&");
    results["results"][2]["samples_ns"] = json!([Vec::from_iter(1000..2000)]);
    results["results"][0]["instructions"] = json!(999);
    fs::write(folder.path("run.json"), results.to_string()).unwrap();
    fs::write(folder.path("old.json"), FORMAT_1).unwrap();
    run(&mut program_in(&folder, "bench --from run.json --html page.html --svg .")).expect_code(0);
    run(&mut program_in(&folder, "compare old.json run.json --html compared.html")).expect_code(0);
    fs::write(folder.path("probe.html"), PROBE).unwrap();

    let mut command = Command::new(browser);
    command.args(
        "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
         --disable-component-update --disable-sync --allow-file-access-from-files --dump-dom"
            .split_whitespace(),
    );
    // SAFETY: `geteuid` has no preconditions.
    if unsafe { libc::geteuid() } == 0 {
        // Chromium refuses to start as root with its sandbox.
        command.arg("--no-sandbox");
    }
    command.arg(format!("--user-data-dir={}", folder.path("profile").display()));
    let document = run(command.arg(folder.path("probe.html"))).expect_code(0).stdout;
    let report = document.split_once(r#"<pre id="report">"#).unwrap().1.split_once('<').unwrap().0;
    let seen: Value = serde_json::from_slice(&percent_decoded(report)).expect("the probe's report");

    let [seen, compared, figure] = [0, 1, 2].map(|frame| &seen[frame]);
    for one in [seen, compared, figure] {
        assert_eq!((&one["foreign"], &one["clipped"]), (&json!(0), &json!([])));
    }
    assert_says(&figure["plots"].to_string(), &["stages: medians (virtual gfx90a"]);
    assert_says(compared["text"].as_str().unwrap(), &["1 slower, 0 faster", MARKUP]);
    assert_says(
        &compared["plots"].to_string(),
        &["instructions: largest changes", "time: main rows"],
    );

    let text = seen["text"].as_str().unwrap();
    assert_eq!(text.matches(MARKUP).count(), 3, "{text}");
    let places = ["The host pays", "every figure is a cost of the host"].map(|it| text.find(it));
    assert!(places[0].is_some() && places[0] < places[1], "{text}");
    assert_eq!(seen["rows"], results["results"].as_array().unwrap().len());
    let plots = [
        "enqueue: distribution",
        "enqueue: instructions",
        "round-trip: tail",
        "stages: medians",
        "queues: median",
    ];
    assert_says(&seen["plots"].to_string(), &plots);
}
