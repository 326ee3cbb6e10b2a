//! A waker may run any code, so none is woken or dropped while a policy's lock is held.

use std::future::{poll_fn, ready};
use std::io::{self, ErrorKind::ConnectionRefused};
use std::pin::Pin;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::sync::{Arc, mpsc};
use std::task::{Context, Poll, Wake, Waker};

use stormbreak::http::Retry;
use stormbreak::unstable::{Call, CallOptions, Step, Time};
use stormbreak::{Gate, Mode, Policy, Settings, Verdict};
use tower::{Layer, ServiceExt, service_fn};

use crate::{PATIENCE, secs};

type Pending = Pin<Box<dyn Future<Output = ()>>>;

/// Takes each of the policy's locks when it is woken, and again when it is dropped.
struct Meddler {
    policy: Policy,
    counts: Arc<Counts>,
}

#[derive(Default)]
struct Counts {
    wakes: AtomicU32,
    drops: AtomicU32,
}

impl Meddler {
    fn meddle(&self, count: &AtomicU32) {
        self.policy.snapshot();
        self.policy.update(&self.policy.settings()).unwrap();
        count.fetch_add(1, SeqCst);
    }
}

impl Wake for Meddler {
    fn wake(self: Arc<Self>) {
        self.meddle(&self.counts.wakes);
    }
}

impl Drop for Meddler {
    fn drop(&mut self) {
        self.meddle(&self.counts.drops);
    }
}

/// Polls `call` with a new meddler, which the call alone keeps alive, and says if it is held.
fn is_held(call: &mut Pending, policy: &Policy, counts: &Arc<Counts>) -> bool {
    let (policy, counts) = (policy.clone(), Arc::clone(counts));
    let waker = Waker::from(Arc::new(Meddler { policy, counts }));
    call.as_mut()
        .poll(&mut Context::from_waker(&waker))
        .is_pending()
}

/// With no timer to share the waker, the last drop of it is ours.
fn through_the_core(policy: Policy) -> Pending {
    let mut call = Call::new(policy, CallOptions::default());
    Box::pin(poll_fn(move |cx| {
        let now = &mut || Time::ZERO;
        match call.next(now, || cx.waker()) {
            Step::Send(attempt) => _ = call.finish(attempt, Verdict::transient(), now),
            Step::Hold { .. } => return Poll::Pending,
            Step::Stop(reason) => panic!("{reason}"),
        }
        Poll::Ready(())
    }))
}

fn through_a_closure(policy: Policy) -> Pending {
    Box::pin(async move { _ = policy.retry(|| ready(Err::<(), _>(()))).await })
}

/// This one meets the gate of a destination, which an update reaches under two locks.
fn through_the_http_layer(policy: Policy) -> Pending {
    let refused = || Err::<http::Response<String>, _>(io::Error::from(ConnectionRefused));
    let down = service_fn(move |_| ready(refused()));
    let request = http::Request::get("http://orders.test/").body(String::new());
    let call = Retry::new(policy).layer(down).oneshot(request.unwrap());
    Box::pin(async move { _ = call.await })
}

/// Gives `test` a call that a closed gate holds. A deadlock fails it, as it has its own thread.
fn with_a_held_call(test: fn(Pending, &Policy, &Arc<Counts>)) {
    for start in [through_the_core, through_a_closure, through_the_http_layer] {
        let (done, finished) = mpsc::channel();
        std::thread::spawn(move || {
            let mut runtime = tokio::runtime::Builder::new_current_thread();
            let runtime = runtime.enable_time().start_paused(true).build().unwrap();
            let _timers = runtime.enter();
            let settings = Settings::new().mode(Mode::Adaptive).max_attempts(1);
            let policy = settings.deadline(secs(1000)).build().unwrap();
            let held = (0..100).find_map(|_| {
                let (mut call, counts) = (start(policy.clone()), Arc::default());
                is_held(&mut call, &policy, &counts).then_some((call, counts))
            });
            let (call, counts) = held.unwrap();
            test(call, &policy, &counts);
            done.send(()).unwrap();
        });
        finished.recv_timeout(PATIENCE).unwrap();
    }
}

#[test]
fn a_call_that_an_update_releases_may_use_the_policy_as_it_wakes() {
    with_a_held_call(|mut call, policy, counts| {
        policy
            .update(&policy.settings().gate(Gate::none()))
            .unwrap();
        assert_eq!(counts.wakes.load(SeqCst), 1);
        assert!(!is_held(&mut call, policy, counts));
    });
}

#[test]
fn a_waker_that_is_replaced_may_use_the_policy_as_it_is_dropped() {
    with_a_held_call(|mut call, policy, counts| {
        assert!(is_held(&mut call, policy, counts));
        assert_eq!(counts.drops.load(SeqCst), 1);
    });
}

#[test]
fn a_cancelled_calls_waker_may_use_the_policy_as_it_is_dropped() {
    with_a_held_call(|call, _, counts| {
        assert_eq!(counts.drops.load(SeqCst), 0);
        drop(call);
        assert_eq!(counts.drops.load(SeqCst), 1);
    });
}
