//! The examples of the README and the API page, run as a reader would paste them.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::checks::*;
use crate::support::{Request, Service, Topic, Wolfram, event, token};

/// Lines that build, install or start other tests are left out, and printed. A script that they name must exist.
const NOT_RUN: [&str; 5] = ["cargo ", "docker ", "kubectl ", "scripts/", "benches/"];

/// Members whose values differ from run to run.
const VOLATILE: [&str; 4] = ["time", "topic", "partition", "offset"];

/// Makes a refusal fail the script, and stops `wolfram serve` once it listens.
const PRELUDE: &str = r#"
set -euo pipefail
curl() { command curl --silent --show-error --fail-with-body --noproxy '*' "$@" | tee -a answers; }
wolfram() {
  [ "$1" = serve ] || { timeout 60 "$BINARY" "$@"; return; }
  timeout 60 "$BINARY" "$@" >serve.log &
  until grep -qs listening serve.log; do kill -0 $!; sleep 0.1; done
  kill $!
}
"#;

struct Reader {
    service: Service,
    settings: Wolfram,
    topic: Topic,
    home: TempDir,
}

impl Reader {
    fn new() -> Self {
        let (topic, home) = (Topic::mock(1), TempDir::new().unwrap());
        let settings = Wolfram::on(&topic).env("HTTP_WEBHOOK_ORIGINS", "events.example.com");
        Self { service: settings.start(), settings, topic, home }
    }

    /// Runs a page's shell blocks as one session, and returns what curl was answered.
    fn paste(&self, blocks: &[&str]) -> Vec<Value> {
        let text = blocks.concat().replace("\\\n", "");
        let (left_out, lines): (Vec<_>, Vec<_>) =
            text.lines().partition(|line| NOT_RUN.iter().any(|start| line.starts_with(start)));
        for line in left_out {
            println!("not run: {line}");
            let program = line.split(' ').next().unwrap();
            assert!(!program.contains('/') || repository().join(program).is_file(), "there is no {program}");
        }
        let address = self.service.address.to_string();
        let script = lines.join("\n").replace("127.0.0.1:8080", &address).replace("localhost:8080", &address);
        let script = PRELUDE.to_owned() + &script.replace("localhost:9092", &self.topic.servers);

        let wolfram = self.settings.to_command();
        let mut bash = Command::new("bash");
        bash.args(["-c", &script]).current_dir(&self.home).env_clear().env("PATH", std::env::var("PATH").unwrap());
        bash.envs(self.settings.variables());
        let output = bash.env("BINARY", wolfram.get_program()).env("TOKEN", token()).output().unwrap();
        assert!(output.status.success(), "{script}\n{output:?}");
        let answers = fs::read(self.home.path().join("answers")).unwrap();
        serde_json::Deserializer::from_slice(&answers).into_iter().map(Result::unwrap).collect()
    }

    /// A request, a blank line and its answer.
    fn exchange(&self, block: &str) {
        let (asked, answered) = block.split_once("\n\n").unwrap();
        let headers = |head: &str| -> Vec<(String, String)> {
            let pairs = head.lines().skip(1).map(|line| line.split_once(": ").unwrap());
            pairs.map(|(name, value)| (name.into(), value.into())).collect()
        };
        let (method, path) = asked.lines().next().unwrap().split_once(' ').unwrap();
        let request = Request::new(method.to_owned().leak(), path);
        let response =
            self.service.send(&headers(asked).iter().fold(request, |r, (name, value)| r.header(name, value)));
        assert_eq!(response.status.to_string(), answered[..3]);
        each(headers(answered), |(name, value)| assert_eq!(response.header(name), Some(value.as_str())));
    }

    /// `described` are requests that the page shows an answer to, and describes only in words.
    fn follow(&self, page: &str, described: &[Request]) {
        let page = fs::read_to_string(repository().join(page)).unwrap();
        let blocks: Vec<_> = page.split("```").skip(1).step_by(2).map(|text| text.split_once('\n').unwrap()).collect();
        let in_language = |wanted| blocks.iter().filter(move |(language, _)| *language == wanted).map(|block| block.1);
        let mut answers = self.paste(&Vec::from_iter(in_language("sh")));
        assert!(!self.topic.ids().is_empty(), "the page sends no event");
        answers.extend(described.iter().map(|request| self.service.send(request).json()));

        each(&blocks, |(language, text)| match *language {
            "sh" | "text" => {}
            "http" => self.exchange(text),
            "json" => {
                let shown = serde_json::from_str(text).unwrap();
                assert!(answers.iter().any(|answer| resembles(answer, &shown)), "no such answer in {answers:#?}");
            }
            other => panic!("this test does not know how to check a block of {other:?}"),
        });
    }
}

fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// Whether `actual` is what a page shows. There, `"..."` stands for any value, or as a name for further members.
fn resembles(actual: &Value, shown: &Value) -> bool {
    match (actual, shown) {
        (_, Value::String(text)) if text == "..." => true,
        (Value::Array(actual), Value::Array(shown)) => {
            actual.len() == shown.len() && actual.iter().zip(shown).all(|(actual, shown)| resembles(actual, shown))
        }
        (Value::Object(actual), Value::Object(shown)) => {
            let has = |(name, shown): (&String, &Value)| {
                actual.get(name).is_some_and(|actual| VOLATILE.contains(&name.as_str()) || resembles(actual, shown))
            };
            (shown.contains_key("...") || actual.len() == shown.len())
                && shown.iter().filter(|(name, _)| *name != "...").all(has)
        }
        _ => actual == shown,
    }
}

#[test]
fn the_readme_works_as_shown() {
    Reader::new().follow("README.md", &[]);
}

#[test]
fn the_api_page_works_as_shown() {
    let half_valid = json!([with(event("1"), json!({"source": "/a"})), without(event("2"), "id")]);
    Reader::new().follow("docs/api.md", &[Request::batch(half_valid), Request::binary("1").without("ce-id")]);
}
