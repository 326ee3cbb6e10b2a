//! `stormbreak plot` against `jq -c .timestamp` on the same 1 GB log, and `stormbreak import` on 1 GB
//! of each kind of access log.
//!
//! Needs `jq`, GNU `time` and 1.2 GB in the temporary folder: see docs/benchmarks.md.

use std::fs::{self, File};
use std::io::{BufWriter, Seek, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use stormbreak_measure::line::{
    Attempt, AttemptOutcome, Body, Call, CallOutcome, Request, RequestOutcome, Timestamp, Wait,
    encode,
};
use stormbreak_measure::summary::Summary;
use stormbreak_report::table::Table;

const LOG_BYTES: usize = 1_000_000_000;
const LANES: [&str; 4] = ["exponential", "full-jitter", "token-bucket", "adaptive"];

fn main() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let calls = write_log(&folder.path().join("big.log"))?;
    let plot = [
        env!("CARGO_BIN_EXE_stormbreak"),
        "plot",
        "big.log",
        "--out",
        ".",
    ];
    let ours = measure(folder.path(), &plot)?;
    let summary = stormbreak_scenario::version::SUMMARY
        .read::<Summary>(&fs::read(folder.path().join("summary.json"))?)?;
    let counted: f64 = summary.modes.iter().filter_map(|mode| mode.calls).sum();
    ensure!(
        counted == calls as f64,
        "plot found {counted} of {calls} calls"
    );
    let jq = measure(folder.path(), &["jq", "-c", ".timestamp", "big.log"])?;
    fs::remove_file(folder.path().join("big.log"))?;
    let jq_seconds = jq.seconds;
    let mut costs = vec![("stormbreak plot", ours), ("jq -c .timestamp", jq)];
    for (name, line) in ACCESS_LOGS {
        write_access_log(&folder.path().join("access.log"), line)?;
        let import = [env!("CARGO_BIN_EXE_stormbreak"), "import", "access.log"];
        costs.push((name, measure(folder.path(), &import)?));
    }

    let mut table = Table::new([
        "1 GB log",
        "seconds",
        "CPU seconds",
        "peak MB",
        "speed against jq",
    ]);
    for (name, cost) in costs {
        table.row([
            name.to_owned(),
            format!("{:.1}", cost.seconds),
            format!("{:.1}", cost.cpu_seconds),
            format!("{:.0}", cost.megabytes),
            format!("{:.1}×", jq_seconds / cost.seconds),
        ]);
    }
    print!("{table}");
    Ok(())
}

struct Cost {
    seconds: f64,
    cpu_seconds: f64,
    megabytes: f64,
}

fn measure(folder: &Path, command: &[&str]) -> Result<Cost> {
    let status = Command::new("time")
        .args(["--format", "%e %U %S %M", "--output", "cost"])
        .args(command)
        .current_dir(folder)
        .stdout(Stdio::null())
        .status()
        .context("cannot run GNU time")?;
    ensure!(status.success(), "{} failed", command[0]);
    let cost = fs::read_to_string(folder.join("cost"))?;
    let figures: Result<Vec<f64>, _> = cost.split_whitespace().map(str::parse).collect();
    let [seconds, user, system, kibibytes] = figures?[..] else {
        anyhow::bail!("GNU time printed {cost:?}");
    };
    Ok(Cost {
        seconds,
        cpu_seconds: user + system,
        megabytes: kibibytes * 1024.0 / 1e6,
    })
}

/// One line, from its request's clock time, milliseconds, status, duration and id.
type AccessLine = fn(&str, u64, u16, u64, u64) -> String;

const ACCESS_LOGS: [(&str, AccessLine); 3] = [
    ("import, Envoy's text", |clock, ms, status, took, id| {
        format!(
            r#"[2026-03-01T{clock}.{ms:03}Z] "GET /api/orders HTTP/1.1" {status} - 0 512 {took} {took} "10.0.3.7" "okhttp/4.12.0" "{id:036x}" "orders" "10.0.9.2:8080""#
        )
    }),
    ("import, Envoy's JSON", |clock, ms, status, took, id| {
        format!(
            r#"{{"start_time":"2026-03-01T{clock}.{ms:03}Z","method":"GET","path":"/api/orders","protocol":"HTTP/1.1","response_code":{status},"response_flags":"-","bytes_sent":512,"duration":{took},"upstream_service_time":"{took}","user_agent":"okhttp/4.12.0","request_id":"{id:036x}","authority":"orders"}}"#
        )
    }),
    ("import, nginx", |clock, _, status, _, _| {
        format!(
            r#"10.0.3.7 - - [01/Mar/2026:{clock} +0000] "GET /api/orders HTTP/1.1" {status} 512 "-" "okhttp/4.12.0""#
        )
    }),
];

/// 1,000 requests a second, of which one in ten fails and is tried again.
fn write_access_log(path: &Path, line: AccessLine) -> Result<()> {
    let mut file = BufWriter::new(File::create(path)?);
    for second in 0.. {
        let clock = [second / 3600, second / 60 % 60, second % 60].map(|it| format!("{it:02}"));
        let clock = clock.join(":");
        for ms in 0..1000 {
            let status = if ms % 10 == 0 { 503 } else { 200 };
            let id = second * 1000 + ms - u64::from(ms % 10 == 1);
            writeln!(file, "{}", line(&clock, ms, status, 20 + ms % 60, id))?;
        }
        if file.stream_position()? >= LOG_BYTES as u64 {
            break;
        }
    }
    Ok(file.into_inner()?.sync_all()?)
}

/// Writes both agents' lines for 5,000 calls a second, of one to three attempts each, and says how
/// many calls there are. A call's lines stand together, so the log is out of time order.
fn write_log(path: &Path) -> Result<u64> {
    let mut log = Log {
        file: BufWriter::new(File::create(path)?),
        line: Vec::new(),
        bytes: 0,
    };
    let mut calls = 0u64;
    while log.bytes < LOG_BYTES {
        let noise = calls.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32;
        let start = Timestamp::from_micros(1_772_366_400_000_000 + calls as i64 * 200);
        let id = format!("5be1c07d92aa-{calls}");
        log.call(LANES[calls as usize % LANES.len()], &id, start, noise)?;
        calls += 1;
    }
    log.file.into_inner()?.sync_all()?;
    Ok(calls)
}

struct Log {
    file: BufWriter<File>,
    line: Vec<u8>,
    bytes: usize,
}

impl Log {
    fn call(&mut self, lane: &str, id: &str, start: Timestamp, noise: u64) -> Result<()> {
        let attempts = [1, 1, 1, 1, 2, 2, 3][noise as usize % 7];
        let (latency_us, wait_us) = (2_000 + noise % 50_000, noise % 1_000_000);
        let mut now = start;
        for attempt in 1..=attempts {
            let (served, outcome, status) = if attempt == attempts {
                (RequestOutcome::Success, AttemptOutcome::Success, Some(200))
            } else {
                (RequestOutcome::Failure, AttemptOutcome::Failure, Some(503))
            };
            self.write(
                now,
                &Request {
                    lane: lane.into(),
                    call: Some(id.into()),
                    attempt: Some(attempt),
                    queue_depth: (noise % 20) as u32,
                    latency_us,
                    outcome: served,
                    abandoned: false,
                    backlog: false,
                },
            )?;
            now = now.after(Duration::from_micros(latency_us));
            let (client, call) = ("web".into(), id.into());
            self.write(
                now,
                &Attempt {
                    lane: lane.into(),
                    client,
                    call,
                    attempt,
                    latency_us,
                    outcome,
                    status,
                },
            )?;
            if attempt < attempts {
                self.write(
                    now,
                    &Wait {
                        lane: lane.into(),
                        call: id.into(),
                        attempt,
                        wait_us,
                    },
                )?;
                now = now.after(Duration::from_micros(wait_us));
            }
        }
        self.write(
            now,
            &Call {
                lane: lane.into(),
                client: "web".into(),
                call: id.into(),
                start,
                attempts,
                outcome: CallOutcome::Success,
                stop: None,
                key: None,
            },
        )
    }

    fn write(&mut self, at: Timestamp, body: &impl Body) -> Result<()> {
        self.line.clear();
        encode(&mut self.line, at, body)?;
        self.line.push(b'\n');
        self.bytes += self.line.len();
        Ok(self.file.write_all(&self.line)?)
    }
}
