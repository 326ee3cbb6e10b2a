//! Changing the kind of gate while it is at work.

use std::sync::atomic::Ordering::Relaxed;

use stormbreak::{Gate, GateState, Overrides, StopReason, Verdict};
use tokio::time::sleep;

use super::{Host, adaptive, after, finish, start};
use crate::ms;

#[tokio::test(start_paused = true)]
async fn waiting_calls_meet_the_new_gate() {
    for (gate, sent) in [(Gate::breaker().force_open(), 0), (Gate::limit(3), 3)] {
        let policy = adaptive().build().unwrap();
        let host = Host::closing(&policy).await;
        let calls = host.calls(&policy, 100);
        sleep(ms(1)).await;
        assert_eq!(policy.snapshot().gate.waiting, 100);

        host.up.store(true, Relaxed);
        policy.update(&adaptive().gate(gate)).unwrap();
        sleep(ms(1)).await;
        assert_eq!(host.requests.load(Relaxed), sent);
        let refusal = (sent == 0).then_some(StopReason::CircuitOpen);
        for ended in finish(calls).await {
            assert_eq!(ended.err().map(|error| error.reason()), refusal);
        }
        assert_eq!(policy.snapshot().gate.in_flight, 0);
    }
}

#[tokio::test(start_paused = true)]
async fn a_new_breaker_does_not_judge_attempts_that_were_sent_before_it() {
    for overrides in [Overrides::new(), Overrides::new().endpoint("orders")] {
        let policy = adaptive().max_attempts(1).build().unwrap();
        let fail = || after(ms(500), Verdict::transient());
        let calls = [(); 50].map(|()| start(&policy, overrides.clone(), fail));
        sleep(ms(1)).await;
        policy
            .update(&policy.settings().gate(Gate::breaker()))
            .unwrap();
        finish(calls.into()).await;
        assert_eq!(policy.snapshot().gate.state, GateState::Passing);
    }
}
