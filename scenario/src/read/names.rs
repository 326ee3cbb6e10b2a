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
            None => Err(self.unknown_hop(named)),
        }
    }

    fn unknown_hop(&self, key: &str) -> String {
        let typed = key.splitn(3, '.').take(2).collect::<Vec<_>>().join(".");
        let hint = did_you_mean(&typed, self.hops.iter().map(|it| &*it.name));
        format!("there is no hop `{typed}`; {hint}")
    }

    /// A mode lists only the hops and services that it changes, so naming another adds it.
    pub(super) fn add_if_named(
        &self,
        items: &mut Vec<Value>,
        list: &KeyPath,
        key: &str,
    ) -> Result<(), String> {
        let [Segment::Key(modes), _, Segment::Key(list)] = &list.0[..] else {
            return Ok(());
        };
        let listed: Vec<String> = items.iter().filter_map(name_of).collect();
        let head = key.split('.').next().unwrap_or(key);
        if modes != "modes"
            || longest_name(listed.iter().map(String::as_str).enumerate(), key).is_some()
        {
            return Ok(());
        }
        let services = || self.services.iter().map(String::as_str);
        let item = match &**list {
            "hops" => (self.hop_in(key).map(|(hop, _)| hop.entry.clone()))
                .ok_or_else(|| self.unknown_hop(key)),
            "services" => longest_name(services().enumerate(), key)
                .map(|(index, _)| json!({"name": self.services[index]}))
                .ok_or_else(|| {
                    format!(
                        "there is no service `{head}`; {}",
                        did_you_mean(head, services())
                    )
                }),
            _ => return Ok(()),
        };
        match item {
            Ok(item) => items.push(item),
            Err(unknown) if !is_position(key, items) => return Err(unknown),
            Err(_) => {}
        }
        Ok(())
    }
}

/// Whether `key` starts with the position of one of `items`, or with the one after the last.
pub(super) fn is_position(key: &str, items: &[Value]) -> bool {
    let head = key.split('.').next().unwrap_or(key);
    head.parse().is_ok_and(|it: usize| it <= items.len())
}

/// YAML reads `name: 2024` as a number.
pub(super) fn text(value: &Value) -> Option<String> {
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
