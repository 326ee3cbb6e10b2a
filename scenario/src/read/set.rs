//! `--set KEY=VALUE`: one change to a scenario, made before it is checked.

use serde_json::{Value, json};

use super::names::{Names, is_position, longest_name, name_of};
use super::yaml;
use crate::bounds;
use crate::key_path::KeyPath;
use crate::model::ModeEntry;
use crate::suggest::did_you_mean;

/// Makes the change, and says which key it reached.
///
/// A list's item is named by its `name` or by its position from 0, a call by its `to`, and a hop
/// as `FROM.TO`. The value is YAML.
pub(super) fn apply(root: &mut Value, assignment: &str) -> Result<KeyPath, String> {
    let Some((key, value)) = assignment.split_once('=') else {
        return Err("expected KEY=VALUE, such as clients.web.rate=400".to_owned());
    };
    if value.trim().is_empty() {
        return Err("the value is missing; write `null` to clear a key".to_owned());
    }
    let value = yaml::parse(value).map_err(|error| error.message)?;
    let key = key.trim().replace('[', ".").replace(']', "");
    let names = Names::of(root);
    let key = names.expand_hop(key)?;
    if key.starts_with("modes.")
        && let Some(top) = root.as_object_mut()
    {
        top.entry("modes").or_insert(json!(ModeEntry::defaults()));
    }

    let (mut node, mut path, mut rest) = (root, KeyPath::default(), Some(key.as_str()));
    while let Some(remaining) = rest {
        if path.0.len() == bounds::YAML_DEPTH {
            return Err(format!("a key has at most {} parts", bounds::YAML_DEPTH));
        }
        make_room_for_keys(node, &path);
        (node, path, rest) = match node {
            Value::Array(items) => {
                names.add_if_named(items, &path, remaining)?;
                let (index, rest) =
                    find_item(items, remaining).map_err(|problem| format!("{path} {problem}"))?;
                (&mut items[index], path.index(index), rest)
            }
            Value::Object(entries) => {
                let (head, rest) = split_head(remaining);
                let absent = if rest.is_some() && LISTS.contains(&head) {
                    json!([])
                } else {
                    Value::Null
                };
                (entries.entry(head).or_insert(absent), path.key(head), rest)
            }
            _ => return Err(format!("{path} is a single value, with no keys inside")),
        };
    }
    *node = value;
    Ok(path)
}

const LISTS: [&str; 8] = [
    "calls", "clients", "curve", "faults", "hops", "parts", "services", "spikes",
];

/// An absent key can take keys, and so can a mode that is written as a bare name.
fn make_room_for_keys(node: &mut Value, path: &KeyPath) {
    let is_mode = path.0.len() == 2 && path.meets(&KeyPath::default().key("modes"));
    match node {
        Value::Null => *node = json!({}),
        Value::String(name) if is_mode => *node = json!({ "name": name }),
        _ => {}
    }
}

fn split_head(key: &str) -> (&str, Option<&str>) {
    key.split_once('.')
        .map_or((key, None), |(head, rest)| (head, Some(rest)))
}

/// The item that `key` starts with, and the rest of `key`. The position after the last adds one.
fn find_item<'k>(items: &mut Vec<Value>, key: &'k str) -> Result<(usize, Option<&'k str>), String> {
    let name = |item: &Value| item.as_str().map(str::to_owned).or_else(|| name_of(item));
    let names: Vec<(usize, String)> = (items.iter().enumerate())
        .filter_map(|(index, item)| Some((index, name(item)?)))
        .collect();
    // An item whose name is written as a number does not hide the one at that position.
    let is_hidden = |index: usize| items[index]["name"].is_number() && is_position(key, items);
    let names: Vec<_> = names.into_iter().filter(|it| !is_hidden(it.0)).collect();
    if let Some(found) = longest_name(names.iter().map(|(index, name)| (*index, &**name)), key) {
        let named = |index| names.iter().find(|it| it.0 == index).map(|it| &it.1);
        let mut alike = names.iter().filter(|it| Some(&it.1) == named(found.0));
        return match (alike.next(), alike.next()) {
            (Some((first, name)), Some((second, _))) => Err(format!(
                "has two items named `{name}`; name one by its position, {first} or {second}"
            )),
            _ => Ok(found),
        };
    }
    let (head, rest) = split_head(key);
    match head.parse::<usize>() {
        Ok(index) if index <= items.len() => {
            items.resize(items.len().max(index + 1), Value::Null);
            Ok((index, rest))
        }
        Err(_) if !names.is_empty() => {
            let hint = did_you_mean(head, names.iter().map(|(_, name)| &**name));
            Err(format!("has no item named `{head}`; {hint}"))
        }
        _ => Err(format!(
            "has no item `{head}`; positions count from 0, and {} would add an item",
            items.len()
        )),
    }
}
