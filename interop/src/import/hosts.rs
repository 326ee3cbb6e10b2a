//! Which hosts a log's requests were for, since a sidecar logs those for many.

/// Later ones are not counted.
const MOST: usize = 32;
const MOST_NAMED: usize = 5;
/// A log in which one host has this share of the requests is that host's.
const NEARLY_ALL: f64 = 0.95;

#[derive(Debug, Default)]
pub(super) struct Hosts(Vec<(String, u64)>);

impl Hosts {
    pub(super) fn add(&mut self, host: &str) {
        if let Some((_, count)) = self.0.iter_mut().find(|it| it.0 == host) {
            *count += 1;
        } else if self.0.len() < MOST {
            self.0.push((host.to_owned(), 1));
        }
    }

    pub(super) fn note(mut self) -> Option<String> {
        self.0.sort_by_key(|it| std::cmp::Reverse(it.1));
        let all = self.0.iter().map(|it| it.1).sum::<u64>() as f64;
        let share = |count: u64| count as f64 / all;
        (share(self.0.first()?.1) < NEARLY_ALL).then_some(())?;
        let name =
            |(host, count): &(String, u64)| format!("{host:.80} ({:.0}%)", share(*count) * 100.0);
        let names: Vec<_> = self.0.iter().take(MOST_NAMED).map(name).collect();
        Some(format!(
            "Requests for several hosts are taken for one service's: {}. To import one, pick its lines with grep.",
            names.join(", ")
        ))
    }
}
