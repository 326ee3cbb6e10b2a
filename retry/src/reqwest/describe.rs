//! One sentence for an error and all its causes.

use std::cmp::Reverse;
use std::error::Error;

use reqwest::Url;

use crate::error::chain;
use crate::http::fault::Fault;

/// Says what went wrong and why, in a sentence that is fit for a log.
///
/// reqwest's errors print without their causes, and a timeout calls itself a body error. This takes
/// the error of a request or of reading its response, or any error with one among its sources. Of
/// the URL it keeps the scheme, host and port, since a path can be as secret as a query.
///
/// ```no_run
/// # async fn example(client: stormbreak::reqwest::Client) {
/// if let Err(error) = client.get("https://example.com/").send().await {
///     eprintln!("{}", stormbreak::reqwest::describe(&error));
/// }
/// # }
/// ```
pub fn describe(error: &(dyn Error + 'static)) -> String {
    let mut clauses = Vec::<String>::new();
    for clause in chain(error).filter_map(clause) {
        // Many errors print their source as well as returning it.
        if !clauses.iter().any(|earlier| earlier.contains(&clause)) {
            clauses.push(clause);
        }
    }
    let mut urls: Vec<&Url> = chain(error)
        .filter_map(|link| link.downcast_ref::<reqwest::Error>()?.url())
        .collect();
    // One may be the start of another.
    urls.sort_by_key(|url| Reverse(url.as_str().len()));
    urls.into_iter().fold(clauses.join(": "), |sentence, url| {
        sentence.replace(url.as_str(), &origin(url))
    })
}

/// What one link of the chain has to add.
fn clause(link: &(dyn Error + 'static)) -> Option<String> {
    if link.is::<reqwest_middleware::Error>() {
        return None;
    }
    let Some(error) = link.downcast_ref::<reqwest::Error>() else {
        return Some(link.to_string());
    };
    let wraps = |source: &(dyn Error + 'static)| {
        source.is::<crate::Error>() || source.is::<reqwest::Error>()
    };
    if !error.is_body() && !error.is_decode() {
        Some(error.to_string())
    } else if error.source().is_some_and(wraps) {
        None
    } else if error.is_body() || Fault::of(error) != Fault::Permanent {
        // reqwest calls it a decoding error when a body merely breaks off.
        Some("the body was cut short".to_owned())
    } else {
        Some(error.to_string())
    }
}

fn origin(url: &Url) -> String {
    match url.origin() {
        origin if origin.is_tuple() => origin.ascii_serialization(),
        // Such as `user:password@host`, whose scheme was forgotten.
        _ => "not shown".to_owned(),
    }
}
