//! A smaller copy of a busy system, so that simulating it costs no more than a modest one.

use super::subject::{Dimensions, Subject};

/// The copy serves this many requests in a timeout, within [`CAPACITY`].
const SERVED_IN_A_TIMEOUT: f64 = 100.0;

/// Bounds on the copy's requests a second.
const CAPACITY: (f64, f64) = (400.0, 600.0);

/// How many times smaller than `subject` its simulated copy is: 1 for a modest system.
pub(super) fn factor(subject: &Subject, dimensions: &Dimensions) -> f64 {
    let target = (SERVED_IN_A_TIMEOUT / dimensions.patience).clamp(CAPACITY.0, CAPACITY.1);
    let wanted = dimensions.capacity / target;
    let workers = f64::from(subject.lane.backend().workers.unwrap_or(1));
    if wanted < 1.25 {
        1.0
    } else if wanted < workers {
        workers / (workers / wanted).round()
    } else {
        wanted
    }
}

/// Divides workers, queue and instances by `factor`, which leaves utilisation and waits as they were.
pub(super) fn shrink(subject: &Subject, factor: f64) -> Subject {
    let divided = |count: u32| (f64::from(count) / factor).round() as u32;
    let mut copy = subject.clone();
    let backend = &mut copy.lane.topology.backend_mut().spec;
    backend.queue = backend.queue.map(divided);
    if let Some(workers) = &mut backend.workers {
        // Past one worker, that worker has to slow down instead.
        let slower = (factor / f64::from(*workers)).max(1.0);
        *workers = divided(*workers).max(1);
        backend.service_time.stretch(slower);
    }
    for hop in &mut copy.lane.topology.hops {
        hop.instances = divided(hop.instances).max(1);
    }
    copy
}
