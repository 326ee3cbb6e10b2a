use std::path::Path;

use crate::{run, stormbreak};

#[test]
fn every_command_has_an_example() {
    let help =
        |command: &[&str]| run(stormbreak(Path::new(".")).args(command).arg("--help")).stdout;
    let overview = help(&[]);
    let listed = overview
        .lines()
        .skip_while(|line| *line != "Commands:")
        .skip(1);
    let commands: Vec<&str> = listed
        .map_while(|line| line.split_whitespace().next())
        .collect();
    assert!(commands.contains(&"plot"), "{overview}");
    for command in commands.into_iter().filter(|command| *command != "help") {
        let text = help(&[command]);
        let examples = text.split_once("Example").map_or("", |(_, rest)| rest);
        assert!(
            examples.contains(&format!("stormbreak {command}")),
            "{text}"
        );
    }
}
