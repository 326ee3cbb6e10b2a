//! Sets `cooperative` beside the modes that change only the callers, on the built-in scenarios in
//! which a caller alone can do little.

use std::error::Error;

use stormbreak::Mode;
use stormbreak_measure::summary::ModeSummary;
use stormbreak_scenario::{ShieldSpec, builtin};
use stormbreak_sim::run_many;

const SCENARIOS: &str = "cascade layers bystander fan-out crowd fleet metastable spike";
const RUNS: u32 = 10;

fn success(summary: &ModeSummary) -> f64 {
    summary.success_rate.unwrap_or(0.0)
}

fn main() -> Result<(), Box<dyn Error>> {
    println!(
        "| Scenario | `token-bucket` | Best with no shield | Shields, `full-jitter` | `cooperative` | Load |"
    );
    println!("| --- | --: | --- | --: | --: | --: |");
    for name in SCENARIOS.split_whitespace() {
        let scenario = builtin(name)?;
        let mut shielded = scenario.lane("full-jitter")?;
        for service in &mut shielded.topology.services {
            service.spec.shield = ShieldSpec::Adaptive {};
        }
        let mut lanes = vec![scenario.lane("cooperative")?, shielded];
        for mode in Mode::ALL {
            lanes.push(scenario.lane(mode.as_str())?);
        }
        let measured = run_many(&lanes, 1, RUNS)?;
        let summaries: Vec<_> = measured.into_iter().map(|it| it.summary).collect();
        let [cooperative, shielded, bare @ ..] = &summaries[..] else {
            return Err("a mode was not run".into());
        };
        let default = bare.iter().find(|it| it.name == "token-bucket");
        // Of equals, this takes the first and simplest.
        let best = (bare.iter().rev()).max_by(|a, b| success(a).total_cmp(&success(b)));
        let (default, best) = default.zip(best).ok_or("a mode was not run")?;
        println!(
            "| `{name}` | {:.3} | {:.3} `{}` | {:.3} | {:.3} | {:.2}× |",
            success(default),
            success(best),
            best.name,
            success(shielded),
            success(cooperative),
            cooperative.worst_amplification.unwrap_or(0.0),
        );
    }
    Ok(())
}
