//! What the keys of `--set` call services, hops and the other items of lists.

use serde_json::{Value, json};

use crate::key_path::{KeyPath, Segment};
use crate::model::BACKEND;
use crate::suggest::did_you_mean;
use crate::topology::hop_name;

/// The services and hops that a document names, before it is checked.
pub(super) struct Names {
    services: Vec<String>,
    /// Each hop's ends, and the key of the client or call that makes it.
    hops: Vec<(String, String, String)>,
}

impl Names {
    pub(super) fn of(root: &Value) -> Self {
        let items = |list: &Value| {
            list.as_array()
                .cloned()
                .unwrap_or_default()
                .into_iter()
                .zip(0..)
        };
        let mut services: Vec<String> = (items(&root["services"]))
            .filter_map(|(service, _): (_, usize)| text(&service["name"]))
            .collect();
        if services.is_empty() {
            services.push(BACKEND.to_owned());
        }
        let mut hops = Vec::new();
        for (client, index) in items(&root["clients"]) {
            let to = text(&client["to"]).unwrap_or_else(|| services[0].clone());
            hops.extend(text(&client["name"]).map(|from| (from, to, format!("clients.{index}"))));
        }
        for (service, _) in items(&root["services"]) {
            for (call, _) in items(&service["calls"]) {
                if let (Some(from), Some(to)) = (text(&service["name"]), text(&call["to"])) {
                    let key = format!("services.{from}.calls.{to}");
                    hops.push((from, to, key));
                }
            }
        }
        Self { services, hops }
    }

    /// The hop that `key` starts with, and the rest of `key`.
    fn hop_in<'k>(&self, key: &'k str) -> Option<(&(String, String, String), Option<&'k str>)> {
        let names: Vec<String> = self.hops.iter().map(|it| hop_name(&it.0, &it.1)).collect();
        let (index, rest) = longest_name(names.iter().map(String::as_str).enumerate(), key)?;
        Some((&self.hops[index], rest))
    }

    /// `hops.FROM.TO` stands for the client or the call that makes that hop.
    pub(super) fn expand_hop(&self, key: String) -> Result<String, String> {
        let Some(named) = key.strip_prefix("hops.") else {
            return Ok(key);
        };
        match self.hop_in(named) {
            Some(((.., maker), Some(rest))) => Ok(format!("{maker}.{rest}")),
            Some(((.., maker), None)) => Ok(maker.clone()),
            None => {
                let names: Vec<_> = self.hops.iter().map(|it| hop_name(&it.0, &it.1)).collect();
                let typed = named.splitn(3, '.').take(2).collect::<Vec<_>>().join(".");
                let hint = did_you_mean(&typed, names.iter().map(String::as_str));
                Err(format!("there is no hop `{typed}`; {hint}"))
            }
        }
    }

    /// A mode lists only the hops and services that it changes, so naming another adds it.
    pub(super) fn add_if_named(&self, items: &mut Vec<Value>, list: &KeyPath, key: &str) {
        let item = match &list.0[..] {
            [Segment::Key(modes), _, Segment::Key(list)] if modes == "modes" => match &**list {
                "hops" => {
                    (self.hop_in(key)).map(|((from, to, _), _)| json!({"from": from, "to": to}))
                }
                "services" => {
                    longest_name(self.services.iter().map(String::as_str).enumerate(), key)
                        .map(|(index, _)| json!({"name": self.services[index]}))
                }
                _ => None,
            },
            _ => None,
        };
        items.extend(item.filter(|new| items.iter().all(|old| name_of(old) != name_of(new))));
    }
}

/// YAML reads `name: 2024` as a number.
fn text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}

/// What a key calls a list's item. Faults and spikes have a `from` and a `to` too, but no name.
pub(super) fn name_of(item: &Value) -> Option<String> {
    let is_window = item.as_object()?.len() > 2 && item.get("policy").is_none();
    match (item.get("name"), item.get("from"), item.get("to")) {
        (Some(name), ..) => name.as_str().map(str::to_owned),
        (_, Some(from), Some(to)) if !is_window => Some(hop_name(&text(from)?, &text(to)?)),
        (_, None, Some(to)) => to.as_str().map(str::to_owned),
        _ => None,
    }
}

/// The name that `key` starts with, and the rest of `key`. A name may hold dots, so the longest wins.
pub(super) fn longest_name<'n, 'k>(
    names: impl Iterator<Item = (usize, &'n str)>,
    key: &'k str,
) -> Option<(usize, Option<&'k str>)> {
    names
        .filter_map(|(index, name)| match key.strip_prefix(name)? {
            "" => Some((index, None)),
            rest => Some((index, Some(rest.strip_prefix('.')?))),
        })
        .min_by_key(|(_, rest)| rest.map(str::len))
}
