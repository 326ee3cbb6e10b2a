//! Which of a file's policies is meant.

use anyhow::{Result, bail};

use super::Reading;

/// The most policies that a message names.
const MOST_NAMED: usize = 60;

/// One policy of a file. A mistake in it matters only if it is the one that is meant.
pub(super) struct Candidate {
    /// What `--pick` knows it by. Parts of a name are set apart by `/`.
    pub(super) names: Vec<String>,
    pub(super) reading: Result<Reading>,
}

/// The policy of that name, or of that part of a name. Several that are alike count as one.
pub(super) fn choose(mut candidates: Vec<Candidate>, pick: Option<&str>) -> Result<Reading> {
    if let Some(pick) = pick.map(|pick| pick.trim_matches('/').to_lowercase()) {
        let is_whole = |name: &str| name == pick;
        let is_part = |name: &str| {
            let edged = format!("/{name}/");
            edged.contains(&format!("/{pick}/")) || edged.contains(&format!(".{pick}/"))
        };
        let fits = |it: &Candidate, test: &dyn Fn(&str) -> bool| {
            it.names.iter().any(|name| test(&name.to_lowercase()))
        };
        let tests: [&dyn Fn(&str) -> bool; 2] = [&is_whole, &is_part];
        let Some(test) =
            (tests.into_iter()).find(|test| candidates.iter().any(|it| fits(it, test)))
        else {
            bail!(
                "no policy is named `{pick}`; --pick takes one of\n{}",
                listed(&candidates)
            );
        };
        candidates.retain(|it| fits(it, test));
    }
    let differ = |pair: &[Candidate]| match (&pair[0].reading, &pair[1].reading) {
        (Ok(one), Ok(other)) => one != other,
        _ => true,
    };
    if candidates.windows(2).any(differ) {
        let (count, names) = (candidates.len(), listed(&candidates));
        bail!("there are {count} policies; choose with --pick NAME, one of\n{names}");
    }
    match candidates.pop() {
        Some(only) => only.reading,
        None => bail!("there is no policy for HTTP or gRPC calls in it"),
    }
}

fn listed(candidates: &[Candidate]) -> String {
    let line = |it: &Candidate| format!("  {}", it.names.join(", "));
    let mut lines: Vec<String> = candidates.iter().take(MOST_NAMED).map(line).collect();
    let others = candidates.len() - lines.len();
    lines.extend((others > 0).then(|| format!("  and {others} more")));
    lines.join("\n")
}
