//! The files in `schemas/` are the code's. `UPDATE_SCHEMAS=1` rewrites them.

use schemars::generate::SchemaSettings;
use serde_json::{Value, json};
use stormbreak_measure::summary::Summary;
use stormbreak_scenario::Scenario;

#[test]
fn the_published_schemas_are_the_codes() {
    assert_published(
        "scenario.schema.json",
        &schemars::schema_for!(Scenario).to_value(),
    );
    assert_published("summary.schema.json", &summary_schema());
}

fn summary_schema() -> Value {
    let written = SchemaSettings::default().for_serialize().into_generator();
    written.into_root_schema_for::<Summary>().to_value()
}

fn assert_published(file: &str, schema: &Value) {
    let path = format!("{}/../schemas/{file}", env!("CARGO_MANIFEST_DIR"));
    let current = format!("{schema:#}\n");
    if std::env::var_os("UPDATE_SCHEMAS").is_some() {
        std::fs::write(&path, &current).expect("schemas/ is writable");
    }
    let published = std::fs::read_to_string(path).expect("the schema is committed");
    let is_current = published.replace("\r\n", "\n") == current;
    assert!(is_current, "run this test with UPDATE_SCHEMAS=1");
}

/// The fields that `schema` requires and `value` lacks, at any depth.
fn missing(root: &Value, schema: &Value, value: &Value) -> Vec<Value> {
    if let Some(target) = schema["$ref"].as_str() {
        return missing(
            root,
            root.pointer(&target[1..]).expect("a definition"),
            value,
        );
    }
    match value {
        Value::Array(items) => (items.iter())
            .flat_map(|item| missing(root, &schema["items"], item))
            .collect(),
        Value::Object(fields) => {
            let required = schema["required"].as_array().into_iter().flatten();
            let absent = required.filter(|name| !fields.keys().any(|key| key == *name));
            let inner = |(key, field)| missing(root, &schema["properties"][key], field);
            absent
                .cloned()
                .chain(fields.iter().flat_map(inner))
                .collect()
        }
        _ => Vec::new(),
    }
}

#[test]
fn the_summarys_schema_requires_nothing_that_the_first_release_lacks() {
    let schema = summary_schema();
    for sample in [
        include_str!("../samples/summary-v1.json"),
        include_str!("../../../cli/tests/released/sim.json"),
        include_str!("../../../cli/tests/released/live.json"),
    ] {
        let mut summary: Value = serde_json::from_str(sample).unwrap();
        assert_eq!(missing(&schema, &schema, &summary), [""; 0]);
        summary["modes"][0]["latency_ms"] = json!({"p50": 1, "p95": 1});
        assert_eq!(missing(&schema, &schema, &summary), ["p99"]);
    }
}
