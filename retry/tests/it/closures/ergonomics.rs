//! What closures need to fit into a real service.

use std::io;

use stormbreak::{Error, Overrides, Policy, Settings};
use tokio::time::{Instant, sleep};

use crate::{Journal, ms, quick, secs};

#[derive(Default)]
struct Connection {
    queries: Vec<String>,
}

impl Connection {
    /// The first query fails, and the second hangs.
    async fn query(&mut self, text: &str) -> io::Result<usize> {
        self.queries.push(text.to_owned());
        match self.queries.len() {
            1 => Err(io::ErrorKind::ConnectionReset.into()),
            2 => std::future::pending().await,
            count => Ok(count),
        }
    }
}

async fn count(policy: &Policy, connection: &mut Connection, text: &str) -> io::Result<usize> {
    policy
        .retry_mut(connection, async |mut connection| {
            connection.query(text).await
        })
        .when(|error| error.kind() == io::ErrorKind::ConnectionReset)
        .with(Overrides::new().attempt_timeout(secs(1)))
        .await
        .map_err(Error::into_inner)
}

#[tokio::test(start_paused = true)]
async fn a_closure_borrows_mutable_state_even_in_a_spawned_task() {
    let task = tokio::spawn(async {
        let (policy, mut connection) = (quick(3).build().unwrap(), Connection::default());
        let text = String::from("select");
        let third = count(&policy, &mut connection, &text).await.unwrap();
        let fourth = policy
            .retry_mut(&mut connection, async |mut connection| {
                connection.query(&text).await
            })
            .await;
        (third, fourth.unwrap(), connection.queries.len())
    });
    assert_eq!(task.await.unwrap(), (3, 4, 4));
}

#[tokio::test(start_paused = true)]
async fn state_that_has_a_lifetime_of_its_own_can_be_spawned_too() {
    struct Transaction<'a>(&'a mut Connection);
    let task = tokio::spawn(async {
        let policy = quick(3).attempt_timeout(secs(1)).build().unwrap();
        let (mut connection, text) = (Connection::default(), String::from("select"));
        let mut transaction = Transaction(&mut connection);
        let call = policy.retry_mut(&mut transaction, async |mut it| it.0.query(&text).await);
        call.await.unwrap()
    });
    assert_eq!(task.await.unwrap(), 3);
}

#[tokio::test(start_paused = true)]
async fn the_users_own_error_comes_back_or_one_that_says_what_happened() {
    let policy = quick(2).attempt_timeout(secs(1)).build().unwrap();
    let own = async |hangs: bool| -> Result<(), tower::BoxError> {
        let attempt = || async move {
            sleep(secs(2 * u64::from(hangs))).await;
            Err::<(), tower::BoxError>("eighty".parse::<u8>().unwrap_err().into())
        };
        policy.retry(attempt).await.map_err(Error::into_inner)
    };
    assert!(
        own(false)
            .await
            .unwrap_err()
            .is::<std::num::ParseIntError>()
    );
    let made = own(true).await.unwrap_err();
    assert_eq!(
        made.downcast_ref::<io::Error>().unwrap().kind(),
        io::ErrorKind::TimedOut
    );
    assert_eq!(
        made.to_string(),
        "timed out after 2 attempts: no attempts are left"
    );
    assert_eq!(Error::find(&*made).unwrap().attempts(), 2);
}

#[test]
fn a_boxed_error_says_what_failed() {
    let refused = || Err::<(), _>(io::Error::from(io::ErrorKind::ConnectionRefused));
    let error = quick(2)
        .build()
        .unwrap()
        .retry_blocking(refused)
        .call()
        .unwrap_err();
    assert_eq!(
        error.boxed().to_string(),
        "gave up after 2 attempts: no attempts are left; last failure: connection refused"
    );
    let leaky = || Err::<(), _>("404 for https://example.com/?key=hunter2");
    let error = quick(1)
        .build()
        .unwrap()
        .retry_blocking(leaky)
        .call()
        .unwrap_err();
    assert!(!error.boxed().to_string().contains("hunter2"));
}

#[tokio::test(start_paused = true)]
async fn within_only_ever_shortens_a_call() {
    let within = |seconds| Overrides::new().within(secs(seconds));
    for (deadline, overrides, seconds) in [
        (Some(secs(5)), within(9), 5),
        (Some(secs(5)), within(2), 2),
        (None, within(2), 2),
        (Some(secs(5)), within(2).within(secs(4)), 2),
        (Some(secs(5)), within(9).deadline(secs(20)), 9),
        (Some(secs(5)), within(9).deadline(secs(1)), 1),
        (Some(secs(5)), within(0), 0),
    ] {
        let (policy, began) = (quick(3).deadline(deadline).build().unwrap(), Instant::now());
        let call = policy
            .retry(std::future::pending::<Result<(), ()>>)
            .with(overrides);
        call.await.unwrap_err();
        assert_eq!(began.elapsed(), secs(seconds));
    }
}

#[tokio::test(start_paused = true)]
async fn a_seed_repeats_the_waits_and_each_call_has_its_own() {
    let waits = async |seed| {
        let policy = Settings::new().base(ms(500)).build().unwrap().seeded(seed);
        let journal = Journal::of(&policy);
        for _ in 0..2 {
            policy
                .retry(|| async { Err::<(), _>(()) })
                .await
                .unwrap_err();
        }
        journal.waits()
    };
    let first = waits(7).await;
    assert_eq!(first, waits(7).await);
    assert_ne!(first, waits(8).await);
    assert_ne!(first[..2], first[2..]);
}
