//! What the keys of `--set` call services, hops and the other items of lists.

use serde_json::{Value, json};

use crate::key_path::{KeyPath, Segment};
use crate::model::BACKEND;
use crate::suggest::did_you_mean;
use crate::topology::hop_name;

/// The services and hops that a document names, before it is checked.
pub(super) struct Names {
    services: Vec<String>,
    hops: Vec<NamedHop>,
}

struct NamedHop {
    name: String,
    /// Its ends, as an item of a mode's `hops` has them.
    entry: Value,
    /// The key of the client or call that makes it.
    maker: String,
}

impl NamedHop {
    fn new(from: &str, to: &str, maker: String) -> Self {
        Self {
            name: hop_name(from, to),
            entry: json!({"from": from, "to": to}),
            maker,
        }
    }
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

impl Names {
    pub(super) fn of(root: &Value) -> Self {
        let name = |service: &Value| text(&service["name"]);
        let mut services: Vec<String> = items(&root["services"]).iter().filter_map(name).collect();
        if services.is_empty() {
            services.push(BACKEND.to_owned());
        }
        let mut hops = Vec::new();
        for (index, client) in items(&root["clients"]).iter().enumerate() {
            let to = text(&client["to"]).unwrap_or_else(|| services[0].clone());
            let maker = format!("clients.{index}");
            hops.extend(name(client).map(|from| NamedHop::new(&from, &to, maker)));
        }
        for service in items(&root["services"]) {
            for call in items(&service["calls"]) {
                if let (Some(from), Some(to)) = (name(service), text(&call["to"])) {
                    let maker = format!("services.{from}.calls.{to}");
                    hops.push(NamedHop::new(&from, &to, maker));
                }
            }
        }
        Self { services, hops }
    }

    /// The hop that `key` starts with, and the rest of `key`.
    fn hop_in<'k>(&self, key: &'k str) -> Option<(&NamedHop, Option<&'k str>)> {
        let (index, rest) = longest_name(self.hops.iter().map(|it| &*it.name).enumerate(), key)?;
        Some((&self.hops[index], rest))
    }

    /// `hops.FROM.TO` stands for the client or the call that makes that hop.
    pub(super) fn expand_hop(&self, key: String) -> Result<String, String> {
        let Some(named) = key.strip_prefix("hops.") else {
            return Ok(key);
        };
        match self.hop_in(named) {
            Some((hop, Some(rest))) => Ok(format!("{}.{rest}", hop.maker)),
            Some((hop, None)) => Ok(hop.maker.clone()),
            None => {
                let typed = named.splitn(3, '.').take(2).collect::<Vec<_>>().join(".");
                let hint = did_you_mean(&typed, self.hops.iter().map(|it| &*it.name));
                Err(format!("there is no hop `{typed}`; {hint}"))
            }
        }
    }

    /// A mode lists only the hops and services that it changes, so naming another adds it.
    pub(super) fn add_if_named(&self, items: &mut Vec<Value>, list: &KeyPath, key: &str) {
        let item = match &list.0[..] {
            [Segment::Key(modes), _, Segment::Key(list)] if modes == "modes" => match &**list {
                "hops" => self.hop_in(key).map(|(hop, _)| hop.entry.clone()),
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
        (Some(name), ..) => text(name),
        (_, Some(from), Some(to)) if !is_window => Some(hop_name(&text(from)?, &text(to)?)),
        (_, None, Some(to)) => text(to),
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
