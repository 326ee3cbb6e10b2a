//! `compare`, `up` and `load`.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use serde_json::Value;

/// Twenty calls whose every attempt fails, so that the counts do not depend on timing.
const DOWN: &str = "
name: ../<down>
duration: 100ms
faults: [{from: 0s, to: 1h, failure_rate: 1}]
clients: [{name: web, bursts: {count: 2, size: 10, every: 50ms}}]
policy: {max_attempts: 3, base: 5ms, attempt_timeout: 1m, deadline: 5m}
modes: [none, exponential, {name: a/b \"é\", policy: {mode: immediate, max_attempts: 2}}]
";

fn stormbreak(folder: &Path, arguments: &str) -> Command {
    let mut command = crate::stormbreak(folder);
    command.args(arguments.split_whitespace());
    command
}

/// The exit status, standard output and standard error.
fn finish(command: &mut Command) -> (i32, String, String) {
    let ran = crate::run(command);
    (ran.status.unwrap(), ran.stdout, ran.stderr)
}

fn files(folder: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for path in fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path())
    {
        found.extend(if path.is_dir() {
            files(&path)
        } else {
            vec![path]
        });
    }
    found.sort();
    found
}

pub(crate) struct Background(pub(crate) Child);

impl Background {
    /// Starts `command`, and waits for the first `count` lines of its standard error.
    pub(crate) fn start(command: &mut Command, count: usize) -> (Self, Vec<String>) {
        Self::logging(command, count, Stdio::null())
    }

    fn logging(command: &mut Command, count: usize, log: Stdio) -> (Self, Vec<String>) {
        let mut child = command.stdout(log).stderr(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(child.stderr.take().unwrap()).lines();
        (Self(child), lines.take(count).map(Result::unwrap).collect())
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[test]
fn compare_keeps_logs_that_give_the_same_figures_again() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    fs::write(folder.join("down.yaml"), DOWN).unwrap();
    let (status, out, error) = finish(&mut stormbreak(folder, "compare down.yaml --json --seed 7"));
    assert_eq!(status, 0, "{error}");
    let mut live: Value = serde_json::from_str(&out).unwrap();
    assert_eq!(live["engine"], "live");
    assert_eq!(live["seed"], 7);
    let modes = live["modes"].as_array().unwrap();
    let attempts: Vec<_> = modes
        .iter()
        .map(|mode| mode["attempts"].as_f64().unwrap())
        .collect();
    assert_eq!(attempts, [20.0, 60.0, 40.0]);
    assert_eq!(modes[2]["name"], "a/b \"é\"");
    assert_eq!(modes[2]["policy"]["max_attempts"], 2);

    let mut logs = files(&folder.join("results"));
    logs.retain(|path| {
        path.extension()
            .is_some_and(|extension| extension == "jsonl")
    });
    assert_eq!(logs.len(), 6);
    assert!(folder.join("results/index.html").is_file());
    let (_, again, _) = finish(stormbreak(folder, "plot --json").args(logs));
    live["engine"] = "log".into();
    assert_eq!(serde_json::from_str::<Value>(&again).unwrap(), live);
}

#[cfg(unix)]
fn signal(child: &Child, name: &str) {
    let script = format!("kill -{name} {}", child.id());
    Command::new("sh").args(["-c", &script]).status().unwrap();
}

/// Freezes `compare` for 2 s in each of its first `tries`, and gives its exit status, all that it
/// printed, and the summary's mode. A loop's calls are never late, so only the pause can tell.
#[cfg(unix)]
fn frozen(tries: usize) -> (Option<i32>, String, Value) {
    let folder = tempfile::tempdir().unwrap();
    let waiting = "{name: cold, duration: 2s, modes: [none], clients: [{loop: {workers: 2}}],
        backend: {service_time: {kind: constant, value: 10ms}}, policy: {attempt_timeout: 20s}}";
    fs::write(folder.path().join("cold.yaml"), waiting).unwrap();
    let mut compare = stormbreak(
        folder.path(),
        "compare cold.yaml --require none.success_rate==1",
    );
    let mut child = (compare
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn())
    .unwrap();
    let (mut printed, mut left) = (String::new(), 0..tries);
    for line in BufReader::new(child.stderr.take().unwrap())
        .lines()
        .map(Result::unwrap)
    {
        // Each try starts with this line.
        if line.contains(": 0 of about") && left.next().is_some() {
            std::thread::sleep(Duration::from_millis(700));
            signal(&child, "STOP");
            std::thread::sleep(Duration::from_secs(2));
            signal(&child, "CONT");
        }
        printed += &line;
    }
    let output = child.wait_with_output().unwrap();
    let summary = fs::read(folder.path().join("results/cold/summary.json")).unwrap();
    let summary: Value = serde_json::from_slice(&summary).unwrap();
    printed += &String::from_utf8(output.stdout).unwrap();
    (output.status.code(), printed, summary["modes"][0].clone())
}

#[cfg(unix)]
#[test]
fn a_lane_that_was_frozen_runs_again() {
    let (status, printed, mode) = frozen(1);
    assert!(
        printed.contains("Running those again") && !printed.contains("warning"),
        "{printed}"
    );
    assert_eq!((status, &mode["sound"]), (Some(0), &Value::Bool(true)));
}

#[cfg(unix)]
#[test]
fn a_lane_that_is_frozen_every_time_is_marked_and_fails_a_requirement() {
    let (status, printed, mode) = frozen(3);
    assert_eq!((status, &mode["sound"]), (Some(1), &Value::Bool(false)));
    assert!(
        mode["warnings"].to_string().contains("stood still"),
        "{mode}"
    );
    for words in ["NOT MET", "none (unsound)", "no advice"] {
        assert!(printed.contains(words), "{printed}");
    }
}

#[cfg(unix)]
#[test]
fn ctrl_c_leaves_earlier_results_as_they_were() {
    let folder = tempfile::tempdir().unwrap();
    let earlier = folder.path().join("results/healthy/summary.json");
    fs::create_dir_all(earlier.parent().unwrap()).unwrap();
    fs::write(&earlier, "earlier").unwrap();
    let mut compare = stormbreak(folder.path(), "compare healthy --modes none");
    let (mut running, _progress) = Background::start(&mut compare, 1);
    signal(&running.0, "INT");
    assert_eq!(running.0.wait().unwrap().code(), Some(1));
    assert_eq!(fs::read_to_string(&earlier).unwrap(), "earlier");
    assert_eq!(files(folder.path()), [earlier]);
}

#[test]
fn load_drives_the_agents_that_up_runs() {
    let here = Path::new(".");
    let flags = "up --a-addr 127.0.0.1:0 --b-addr 127.0.0.1:0 --failure-rate 1 --base 1ms";
    let (_agents, greetings) = Background::start(&mut stormbreak(here, flags), 2);
    let url = greetings[1]
        .strip_prefix("agent_a is listening on ")
        .unwrap();

    let load = format!("load {url} --triggers 3 --count 4 --pause 1ms --json --mode");
    let (status, out, error) = finish(stormbreak(here, &load).arg("immediate"));
    assert_eq!(status, 0, "{error}");
    let totals: Value = serde_json::from_str(&out).unwrap();
    assert_eq!(
        [&totals["calls"], &totals["failed"], &totals["attempts"]],
        [12, 12, 60]
    );

    let (status, _, error) = finish(stormbreak(here, &load).arg("imediate"));
    assert_eq!(status, 2);
    assert!(error.contains("`immediate`"), "{error}");
}

#[test]
fn up_serves_every_service_of_a_graph() {
    let folder = tempfile::tempdir().unwrap();
    let chain = "
duration: 1s
clients: [{rate: 1, to: front}]
services: [{name: back, failure_rate: 1}, {name: front, calls: [{to: back}]}]
policy: {max_attempts: 3, base: 1ms, attempt_timeout: 5m, deadline: 5m}";
    fs::write(folder.path().join("chain.yaml"), chain).unwrap();
    let log = folder.path().join("up.jsonl");
    let flags =
        "up --a-addr 127.0.0.1:0 --b-addr 127.0.0.1:0 --scenario chain.yaml --max-attempts 2";
    let mut up = stormbreak(folder.path(), flags);
    let (_agents, greetings) = Background::logging(&mut up, 3, File::create(&log).unwrap().into());
    assert!(greetings[0].starts_with(r#"agent_b as "front" is listening"#));
    let url = greetings[2]
        .strip_prefix("agent_a is listening on ")
        .unwrap();

    let load = format!("load {url} --triggers 1 --count 1 --mode immediate");
    let (status, _, error) = finish(&mut stormbreak(folder.path(), &load));
    assert_eq!(status, 0, "{error}");
    // The client's call is the last thing to be logged.
    let has_ended = |text: &String| text.contains(r#""event":"call","hop":["client-1","front"]"#);
    let read = |_| {
        std::thread::sleep(Duration::from_millis(20));
        fs::read_to_string(&log).unwrap()
    };
    let text = (0..3000).map(read).find(has_ended).unwrap();
    let to_back = text.matches(r#""event":"request","hop":["front","back"]"#);
    assert_eq!(to_back.count(), 2 * 3);
}

#[test]
fn each_obstacle_is_named() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("file"), "").unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let taken = listener.local_addr().unwrap();
    for (arguments, expected, cause) in [
        (
            format!("up --a-addr {taken}"),
            1,
            format!("cannot listen on {taken}"),
        ),
        (
            format!("load {taken} --timeout 50ms"),
            1,
            format!("no answer from agent_a at http://{taken}"),
        ),
        (format!("load {taken} --count 0"), 2, "--count".to_owned()),
        (
            "up --mode jitter".to_owned(),
            2,
            "unknown mode `jitter`".to_owned(),
        ),
        (
            "up --scenario cascade --mode dirb".to_owned(),
            2,
            "`dirb` steers the callers of one service".to_owned(),
        ),
        (
            "compare --modes jitter".to_owned(),
            2,
            "unknown mode `jitter`".to_owned(),
        ),
        (
            "compare --out file".to_owned(),
            2,
            "file is not a folder".to_owned(),
        ),
    ] {
        let (status, _, error) = finish(&mut stormbreak(folder.path(), &arguments));
        assert_eq!(status, expected, "{error}");
        assert!(error.contains(&cause), "{error}");
    }
}
