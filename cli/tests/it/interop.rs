//! Other systems' files, through `--policy`, `tune --for`, `import` and `dirb control --envoy`.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::Path;
use std::sync::mpsc;

use serde_json::{Value, json};

use crate::{Ran, stormbreak};

fn run(folder: &Path, arguments: &str) -> Ran {
    let ran = crate::run(stormbreak(folder).args(arguments.split_whitespace()));
    assert_eq!(ran.status, Some(0), "{arguments}: {}", ran.stderr);
    ran
}

fn json(ran: &Ran) -> Value {
    serde_json::from_str(&ran.stdout).unwrap()
}

#[test]
fn a_tuned_config_gives_the_same_figures_when_it_is_read_back() {
    let folder = tempfile::tempdir().unwrap();
    let here = folder.path();
    let small = "flaky --set clients.caller.bursts.count=10 --runs 2";
    for system in ["istio", "envoy", "grpc", "resilience4j"] {
        let tuned = run(here, &format!("tune {small} --for {system}"));
        assert!(
            tuned.stderr.contains("The library would gain"),
            "{}",
            tuned.stderr
        );
        fs::write(here.join("config"), tuned.stdout).unwrap();
        let figures = json(&run(here, &format!("tune {small} --for {system} --json")));
        let again = run(
            here,
            &format!(
                "sim {small} --modes mine --policy config --json --seed {}",
                figures["seed"]
            ),
        );
        assert_eq!(json(&again), figures, "{system}");
    }
}

#[test]
fn a_live_run_retries_only_what_the_file_does() {
    let folder = tempfile::tempdir().unwrap();
    let here = folder.path();
    let limited = "{rate_limit: {per_second: 0.001, retry_after: 1h}, failure_rate: 1}";
    let slow = "{service_time: {kind: constant, value: 1h}}";
    for (backend, retry_on, timeout, most) in [
        ("{failure_rate: 1}", "connect-failure", "1m", 1),
        ("{failure_rate: 1}", "5xx", "1m", 3),
        (limited, "429", "1m", 3),
        (slow, "503", "50ms", 1),
        (slow, "reset", "50ms", 3),
    ] {
        let scenario =
            format!("{{duration: 1s, backend: {backend}, clients: [{{bursts: {{size: 4}}}}]}}");
        let retries = format!("{{attempts: 2, retryOn: '{retry_on}', perTryTimeout: {timeout}}}");
        let route = format!(
            "{{kind: VirtualService, spec: {{http: [{{route: [{{}}], retries: {retries}}}]}}}}"
        );
        fs::write(here.join("s.yaml"), scenario).unwrap();
        fs::write(here.join("mesh.yaml"), route).unwrap();
        for engine in ["sim", "compare"] {
            let ran = run(
                here,
                &format!("{engine} s.yaml --modes mine --policy mesh.yaml --json"),
            );
            assert_eq!(
                json(&ran)["modes"][0]["most_attempts"],
                most,
                "{engine} {backend} {retry_on}"
            );
        }
    }
}

#[cfg(unix)]
#[test]
fn an_import_is_a_scenario_and_its_name_stays_text() {
    let folder = tempfile::tempdir().unwrap();
    let (here, name) = (folder.path(), "<b>\":#{x}");
    fs::write(
        here.join(format!("{name}.csv")),
        "time,rps\n12:00,5\n12:01,20",
    )
    .unwrap();
    let imported = run(here, &format!("import {name}.csv --out ."));
    fs::write(here.join("s.yaml"), imported.stdout).unwrap();
    assert_eq!(
        json(&run(here, "sim s.yaml --modes none --json"))["scenario"],
        name
    );
    let drawn = fs::read_dir(here.join("import"))
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path();
    let page = fs::read_to_string(drawn.join("report.html")).unwrap();
    assert!(page.contains("&lt;b&gt;") && !page.contains("<b>") && drawn.join("fit.png").is_file());
}

/// An admin interface that gives `stats`, and answers a change with `status`.
fn envoy(
    stats: &'static str,
    status: &'static str,
    in_force: &'static str,
) -> (String, mpsc::Receiver<String>) {
    let (listener, (tell, told)) = (TcpListener::bind("127.0.0.1:0").unwrap(), mpsc::channel());
    let flags = format!(
        "dirb control --envoy {} --cluster pay --decisions 1 --admin-token secret",
        listener.local_addr().unwrap()
    );
    std::thread::spawn(move || {
        for mut stream in listener.incoming().take(4).map(Result::unwrap) {
            let head = BufReader::new(&stream).lines().map(Result::unwrap);
            let head = head
                .take_while(|it| !it.is_empty())
                .collect::<Vec<_>>()
                .join("\n");
            let answer = if head.starts_with("GET /runtime") {
                let key = "circuit_breakers.pay.default.retry_budget.budget_percent";
                let entries = json!({"entries": {key: {"final_value": in_force}}});
                format!("200 OK\r\n\r\n{entries}")
            } else if head.starts_with("GET") {
                format!("200 OK\r\n\r\n{stats}")
            } else {
                status.to_owned()
            };
            tell.send(head).unwrap();
            write!(stream, "HTTP/1.0 {answer}").unwrap();
        }
    });
    (flags, told)
}

#[test]
fn an_envoy_gets_the_fallback_first_and_what_it_lacks_is_named() {
    const STATS: &str = "pay::observability_name::alt\ncluster.alt.upstream_rq_total: 7\n";
    let (flags, told) = envoy(STATS, "200 OK\r\n\r\n", "20");
    assert!(
        run(Path::new("."), &flags)
            .stdout
            .contains("set percent 20, minimum 3 (fallback")
    );
    let change = told.iter().nth(2).unwrap();
    assert!(
        change.contains("?circuit_breakers.pay.default.retry_budget.budget_percent=20&")
            && !change.contains("secret"),
        "{change}"
    );

    for (stats, status, cause) in [
        ("", "", "no stats of a cluster `pay`"),
        ("other::observability_name::pay", "", "--cluster other"),
        (
            STATS,
            "503 No\r\n\r\nNo admin layer specified",
            "admin_layer",
        ),
        (STATS, "200 OK\r\n\r\n", "a later layer"),
    ] {
        let (flags, _told) = envoy(stats, status, "100");
        let ran = crate::run(stormbreak(Path::new(".")).args(flags.split(' ')));
        assert!(
            ran.status == Some(1) && ran.stderr.contains(cause),
            "{}",
            ran.stderr
        );
    }
}

#[test]
fn the_postmortem_guide_goes_as_it_says() {
    let (root, folder) = (Path::new(env!("CARGO_MANIFEST_DIR")), tempfile::tempdir());
    let here = folder.as_ref().unwrap().path();
    for file in ["payments.log", "mesh.yaml"] {
        let example = root.join("../examples/postmortem").join(file);
        fs::copy(example, here.join(file)).unwrap();
    }
    let guide = fs::read_to_string(root.join("../docs/postmortem.md")).unwrap();
    let guide = guide.replace('\'', "");
    let commands: Vec<_> = (guide.lines())
        .filter_map(|line| line.strip_prefix("stormbreak "))
        .collect();
    for command in &commands {
        let (arguments, output) = command.split_once(" > ").unwrap_or((command, "shown"));
        fs::write(here.join(output), run(here, arguments).stdout).unwrap();
    }

    let shown = guide.split("```yaml").last().unwrap().split("```").next();
    fs::write(here.join("shown.yaml"), shown.unwrap()).unwrap();
    let guard = |file| {
        let command = commands[commands.len() - 1].replace("tuned.yaml", file) + " --json";
        crate::run(stormbreak(here).args(command.split_whitespace()))
    };
    let [deployed, tuned, shown] = ["mesh.yaml", "tuned.yaml", "shown.yaml"].map(guard);
    assert_eq!((deployed.status, &shown.stdout), (Some(1), &tuned.stdout));
    for (ran, said) in [(deployed, 0.17), (tuned, 0.95)] {
        let success = json(&ran)["modes"][0]["success_rate"].as_f64().unwrap();
        assert!((success - said).abs() < 0.01, "{success}");
    }
}

#[cfg(unix)]
#[test]
fn a_policy_may_come_through_a_pipe() {
    let (folder, (piped, mut writer)) = (tempfile::tempdir().unwrap(), std::io::pipe().unwrap());
    writer.write_all(br#"{"mode": "none"}"#).unwrap();
    drop(writer);
    let arguments = "sim flaky --modes mine --json --policy /dev/stdin".split(' ');
    let ran = crate::run(stormbreak(folder.path()).args(arguments).stdin(piped));
    assert_eq!(ran.status, Some(0), "{}", ran.stderr);
    assert_eq!(json(&ran)["modes"][0]["policy"]["mode"], "none");
}
