//! The files in `schemas/` are the code's. `UPDATE_SCHEMAS=1` rewrites them.

use schemars::generate::SchemaSettings;
use stormbreak_measure::summary::Summary;
use stormbreak_scenario::Scenario;

#[test]
fn the_published_schemas_are_the_codes() {
    assert_published(
        "scenario.schema.json",
        &schemars::schema_for!(Scenario).to_value(),
    );
    let written = SchemaSettings::default().for_serialize().into_generator();
    assert_published(
        "summary.schema.json",
        &written.into_root_schema_for::<Summary>().to_value(),
    );
}

fn assert_published(file: &str, schema: &serde_json::Value) {
    let path = format!("{}/../schemas/{file}", env!("CARGO_MANIFEST_DIR"));
    let current = format!("{schema:#}\n");
    if std::env::var_os("UPDATE_SCHEMAS").is_some() {
        std::fs::write(&path, &current).expect("schemas/ is writable");
    }
    let published = std::fs::read_to_string(path).expect("the schema is committed");
    let is_current = published.replace("\r\n", "\n") == current;
    assert!(is_current, "run this test with UPDATE_SCHEMAS=1");
}
