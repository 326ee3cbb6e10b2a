//! A call that succeeds at once allocates nothing, in any mode.

#[path = "../../benches/peers/allocations.rs"]
mod counter;

use std::future::ready;

use stormbreak::tower::RetryLayer;
use stormbreak::{Mode, Settings};
use tower::{Layer, ServiceExt, service_fn};

use crate::secs;

#[tokio::test(start_paused = true)]
async fn a_healthy_call_allocates_nothing() {
    let work = || Ok::<_, std::fmt::Error>(());
    let before = counter::so_far();
    drop(std::hint::black_box(Box::new(7)));
    assert_eq!(counter::so_far(), before + 1, "the counter is not counting");
    for &mode in Mode::ALL {
        let policy = Settings::new()
            .mode(mode)
            .deadline(secs(9))
            .build()
            .unwrap();
        let service = RetryLayer::new(policy.clone()).layer(service_fn(|()| ready(work())));
        let before = counter::so_far();
        for _ in 0..1000 {
            policy.retry(|| ready(work())).await.unwrap();
            policy.retry_blocking(work).call().unwrap();
            service.clone().oneshot(()).await.unwrap();
        }
        assert_eq!(counter::so_far(), before, "{mode}");
    }
}
