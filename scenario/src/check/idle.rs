//! Settings that are valid, but that another setting leaves with nothing to do.

use stormbreak::unstable::duration::format;

use super::Scenario;

impl Scenario {
    /// A sentence for each setting that has no effect, since its writer probably meant it to.
    pub fn idle_settings(&self) -> Vec<String> {
        let mut found = Vec::new();
        let limits = &self.policy;
        if limits.base > limits.cap {
            found.push(format!(
                "policy.base ({}) is above policy.cap ({}), so waits never grow; raise `cap`",
                format(limits.base),
                format(limits.cap)
            ));
        }
        if let (Some(timeout), Some(deadline)) = (limits.attempt_timeout, limits.deadline)
            && timeout > deadline
        {
            found.push(format!(
                "policy.attempt_timeout ({}) is above policy.deadline ({}), so a slow attempt is \
                 never retried; lower it",
                format(timeout),
                format(deadline)
            ));
        }
        if self.backend.queue.is_some() && self.backend.workers.is_none() {
            found.push("backend.queue stays empty, as workers are unlimited; set `workers`".into());
        }
        for client in &self.clients {
            let is_late = client
                .spikes
                .iter()
                .any(|spike| spike.from >= self.duration);
            found.extend(is_late.then(|| {
                let name = &client.name;
                format!("a spike of `{name}` starts after calls have stopped; raise `duration`")
            }));
        }
        found
    }
}
