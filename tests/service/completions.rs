//! Shell completions.

use std::process::Command;

use crate::support::Wolfram;

fn script(shell: &str) -> String {
    let exit = Wolfram::command(&["completions", shell]).run();
    assert_eq!(exit.code, Some(0), "{exit:?}");
    exit.stdout
}

#[test]
fn bash_completes_commands_and_their_options() {
    for (words, expected) in [("wolfram heal", "healthcheck"), ("wolfram token --tt", "--ttl")] {
        let press_tab = r#"COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _wolfram "$1" "${@: -1}" "${@: -2:1}""#;
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, format!("{}\n{press_tab}\necho \"${{COMPREPLY[@]}}\"", script("bash"))).unwrap();
        let output = Command::new("bash").arg(file.path()).args(words.split(' ')).output().unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stdout).trim(), expected, "{output:?}");
    }
}

#[test]
fn other_shells_have_a_script() {
    for shell in ["zsh", "fish"] {
        assert!(script(shell).contains("healthcheck"), "{shell}");
    }
}
