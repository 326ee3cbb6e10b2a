//! The files in `schemas/` are the code's. `UPDATE_SCHEMAS=1` rewrites them.

use stormbreak_measure::summary::Summary;
use stormbreak_scenario::Scenario;

#[test]
fn the_published_schemas_are_the_codes() {
    assert_published("scenario.schema.json", &Scenario::json_schema());
    assert_published("summary.schema.json", &Summary::schema());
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
