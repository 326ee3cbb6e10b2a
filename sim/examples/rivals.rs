//! Sets `adaptive` beside its rivals on the built-in scenarios, and beside the best that any
//! policy could do.

use std::collections::VecDeque;
use std::error::Error;
use std::time::Duration;

use stormbreak::Mode;
use stormbreak_measure::summary::ModeSummary;
use stormbreak_scenario::{FaultPlan, Load, Scenario, builtin, nanos};
use stormbreak_sim::run_many;

const SCENARIOS: &str = "healthy flaky herd outage stampede storm metastable spike fleet crowd \
    hot-partial switchback neighbour routes batch dirb-partial dirb-spike";
const RUNS: u32 = 10;
const GATED: [Mode; 3] = [Mode::CircuitBreaker, Mode::Bulkhead, Mode::Adaptive];
const STEP: Duration = Duration::from_millis(10);

/// The share of calls that succeed if no work is wasted and each may wait until its deadline.
///
/// Calls are a fluid, served oldest first at the backend's mean rate of successes. It is worked out
/// only for steady callers of one backend with a limited number of workers.
fn ceiling(scenario: &Scenario) -> Option<f64> {
    let topology = scenario.topology();
    let [backend] = &topology.services[..] else {
        return None;
    };
    let is_steady = |load| matches!(load, &Load::Poisson { .. });
    if !topology.loads.iter().all(is_steady) || topology.hops.iter().any(|it| it.mode.is_some()) {
        return None;
    }
    let (deadline, end) = (scenario.policy.deadline?, scenario.duration);
    let plan = FaultPlan::new(&backend.spec, &backend.faults);
    let calls_before = |at: Duration| -> f64 {
        let loads = topology.loads.iter();
        loads.map(|load| load.expected_calls(at.min(end))).sum()
    };
    let (mut waiting, mut served) = (VecDeque::new(), 0.0);
    let steps = (0..).map(|step| STEP * step);
    for now in steps.take_while(|now| *now < end + deadline) {
        waiting.push_back((now, calls_before(now + STEP) - calls_before(now)));
        waiting.retain(|&(came, calls)| calls > 0.0 && came + deadline > now);
        let (health, _) = plan.around(nanos(now));
        let work = backend.spec.service_time.mean_secs() * health.slowdown;
        let attempts = f64::from(health.workers?) * STEP.as_secs_f64() / work;
        let mut successes = attempts * (1.0 - health.failure_rate);
        for (_, calls) in &mut waiting {
            let taken = successes.min(*calls);
            (*calls, successes, served) = (*calls - taken, successes - taken, served + taken);
        }
    }
    Some(served / calls_before(end))
}

fn success(summary: &ModeSummary) -> f64 {
    summary.success_rate.unwrap_or(0.0)
}

fn main() -> Result<(), Box<dyn Error>> {
    println!(
        "| Scenario | Best with no gate | `circuit-breaker` | `bulkhead` | `adaptive` | Ceiling | Load | p99 |"
    );
    println!("| --- | --- | --: | --: | --: | --: | --: | --: |");
    let ungated = Mode::ALL.iter().filter(|mode| !GATED.contains(mode));
    let modes: Vec<_> = GATED.iter().chain(ungated).collect();
    for name in SCENARIOS.split_whitespace() {
        let scenario = builtin(name)?;
        let lanes = modes.iter().map(|mode| scenario.lane(mode.as_str()));
        let measured = run_many(&lanes.collect::<Result<Vec<_>, _>>()?, 1, RUNS)?;
        let summaries: Vec<_> = measured.into_iter().map(|it| it.summary).collect();
        let [breaker, bulkhead, adaptive, ungated @ ..] = &summaries[..] else {
            return Err("a mode was not run".into());
        };
        // Of equals, this takes the first and simplest.
        let best = (ungated.iter().rev())
            .max_by(|a, b| success(a).total_cmp(&success(b)))
            .ok_or("every mode has a gate")?;
        println!(
            "| `{name}` | {:.3} `{}` | {:.3} | {:.3} | {:.3} | {} | {:.2}× | {:.2} s |",
            success(best),
            best.name,
            success(breaker),
            success(bulkhead),
            success(adaptive),
            ceiling(&scenario).map_or(String::new(), |share| format!("{share:.3}")),
            adaptive.amplification.unwrap_or(0.0),
            adaptive.latency_ms.p99.unwrap_or(0.0) / 1000.0,
        );
    }
    Ok(())
}
