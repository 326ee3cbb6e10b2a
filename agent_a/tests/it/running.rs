//! Signals, restarts and limits.

use std::process::Command;

use reqwest::Method;

use crate::process::{AGENT_A, AGENT_B, Agent, caller_of, pair, send};

async fn terminate(agent: &mut Agent) {
    let id = agent.child.id().to_string();
    assert!(
        Command::new("sh")
            .args(["-c", "kill -TERM $0", &id])
            .status()
            .unwrap()
            .success()
    );
    while agent.child.try_wait().unwrap().is_none() {
        tokio::time::sleep(std::time::Duration::from_millis(10)).await;
    }
    assert!(agent.child.wait().unwrap().success());
}

#[tokio::test]
async fn sigterm_lets_calls_finish_and_flushes_the_log() {
    let flags = "--base 500ms --mode exponential --shutdown-grace 5m";
    let (mut caller, mut backend) = pair(flags, "--script fail,ok");
    let trigger = tokio::spawn(send(caller.request(Method::GET, "/trigger")));
    caller.wait_for(1, "attempt").await;
    terminate(&mut caller).await;
    assert_eq!(trigger.await.unwrap().1["succeeded"], 1);
    assert_eq!(caller.lines("call").len(), 1);
    terminate(&mut backend).await;
    assert_eq!(backend.lines("request").len(), 2);
}

#[tokio::test]
async fn calls_that_outlast_the_grace_are_logged_and_not_blamed_on_the_backend() {
    let flags = "--base 1m --cap 1m --mode exponential --shutdown-grace 10ms";
    let (mut caller, _backend) = pair(flags, "--failure-rate 1");
    tokio::spawn(caller.request(Method::GET, "/trigger").send());
    caller.wait_for(1, "attempt").await;
    terminate(&mut caller).await;
    let call = &caller.lines("call")[0];
    assert_eq!([&call["outcome"], &call["stop"]], ["local", "shutdown"]);
}

#[tokio::test]
async fn calls_ride_out_a_restart_of_the_backend() {
    let (caller, backend) = pair("--base 50ms --cap 50ms --max-attempts 1000", "");
    let flags = format!("--failure-rate 0 --addr {}", backend.addr);
    drop(backend);
    let trigger = tokio::spawn(send(caller.request(Method::GET, "/trigger?count=5")));
    assert_eq!(
        caller.wait_for(5, "attempt").await[0]["outcome"],
        "connection"
    );
    let _backend = Agent::start(Command::new(&*AGENT_B), &flags);
    assert_eq!(trigger.await.unwrap().1["succeeded"], 5);
}

#[tokio::test]
async fn a_shortage_of_descriptors_delays_calls_and_fails_none() {
    let limited = |binary: &str, limit: u32| {
        let mut shell = Command::new("sh");
        shell.args([
            "-c",
            &format!("ulimit -n {limit}; exec \"$0\" \"$@\""),
            binary,
        ]);
        shell
    };
    let backend = limited(AGENT_B.to_str().unwrap(), 40);
    let backend = Agent::start(backend, "--failure-rate 0 --service-time 5ms");
    let caller = Agent::start(caller_of(&backend, limited(AGENT_A, 100)), "");
    let answer = caller.get("/trigger?count=500&mode=none").await;
    assert_eq!([&answer["succeeded"], &answer["attempts"]], [500, 500]);
    for agent in [caller, backend] {
        let note = &agent.wait_for(1, "note").await[0]["message"];
        assert!(note.as_str().unwrap().contains("ulimit -n"), "{note}");
    }
}
