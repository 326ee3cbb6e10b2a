use stormbreak_scenario::{builtin, builtin_names, parse};

#[test]
fn every_embedded_file_is_listed_and_loads_under_its_own_name() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/builtin");
    let files = std::fs::read_dir(folder).unwrap().count();
    assert_eq!(builtin_names().count(), files);
    for name in builtin_names() {
        assert_eq!(builtin(name).unwrap().name, name);
    }
}

#[test]
fn a_scenario_written_out_reads_back_the_same() {
    for name in builtin_names() {
        let scenario = builtin(name).unwrap();
        let yaml = serde_saphyr::to_string(&scenario).unwrap();
        assert_eq!(parse(&yaml, "copy.yaml", &[]).unwrap(), scenario);
    }
}
