use std::sync::Arc;

use model::run::{Run, Trigger};
use model::snapshot::json_or_text;
use model::{JobId, Outcome, RunId, Timestamp};
use serde_json::json;

use super::*;
use crate::flow::Data;
use crate::secrets::Secrets;

fn scope(input: &str) -> Scope {
    let values =
        [("API".into(), Ok("http://127.0.0.1/v1".into())), ("GONE".into(), Err("It is missing.".into()))].into();
    let run = Run::waiting(RunId(7), JobId(1), Trigger::Api, Timestamp(0), Timestamp(0));
    let facts = Facts { run, job: "job".into(), secrets: Secrets { values, ..Secrets::default() } };
    let data = Data::new(Some(json_or_text(input)), Vec::new()).with("read", json_or_text(input));
    Scope::new(Arc::new(facts), data, None, None)
}

#[test]
fn values_arrive_as_they_were_sent() {
    for value in [
        "9007199254740993",
        "18446744073709551617",
        "0.12345678901234567891",
        "129.90",
        "1e3",
        "true",
        "[1.0, {\"a\": 2}]",
    ] {
        let scope = scope(&format!(r#"{{"v": {value}}}"#));
        assert_eq!(scope.text("{{ input.v }}").unwrap(), value);
        assert_eq!(scope.json(&json!({ "a": ["{{ input.v }}"] })).unwrap().get(), format!(r#"{{"a":[{value}]}}"#));
    }
    for text in ["a; touch hit", "$(touch hit)", "O'Brien <&>", "{{ secrets.API }}"] {
        assert_eq!(
            scope(&format!(r#"{{"v": ["{text}"]}}"#)).text("{{ steps.read.v[0] }}\n").unwrap(),
            format!("{text}\n")
        );
    }
}

#[test]
fn conditions_compare_numbers_as_numbers() {
    let scope = scope(r#"{"total": 29.90, "rows": [], "region": "eu"}"#);
    for (condition, holds) in [
        ("input.total > 100", false),
        ("input.total * 2 > 59 and input.region in ['eu', 'us']", true),
        ("input.rows or input.absent.deeper", false),
        ("not run.failed and shard.total == 1", true),
    ] {
        assert_eq!(scope.is_true(condition), Ok(holds), "{condition}");
    }
}

#[test]
fn a_value_cannot_change_an_address() {
    let scope = scope(r#"{"id": "a/b?c=d&e#f", "up": "..", "path": "a/b"}"#);
    let url = scope.url("{{ secrets.API }}/{{ input.path | safe }}/{{ input.id }}");
    assert_eq!(url.unwrap(), "http://127.0.0.1/v1/a/b/a%2Fb%3Fc%3Dd%26e%23f");
    assert_eq!(scope.url("http://127.0.0.1/a/{{ input.up }}").unwrap_err().outcome, Outcome::Input);
}

#[test]
fn something_missing_is_noticed() {
    let scope = scope("{}");
    for template in ["<{{ input.a.b }}>", "default/{{ input.a }}", "{{ input.a | default(1) }}{{ input.b }}"] {
        assert_eq!(scope.text(template).unwrap_err().outcome, Outcome::Input, "{template}");
    }
    assert_eq!(scope.text("{{ input.a | default('eu') }}").unwrap(), "eu");
    assert_eq!(scope.text("{{ input.a.b | default('eu') }}").unwrap(), "eu");
    for template in ["{{ input.a ~ '%' }}", "{{ input.a | upper }}", "x{{ input.a | trim }}", "{{ [input.a] }}"] {
        assert_eq!(scope.json(&json!(template)).unwrap_err().outcome, Outcome::Input, "{template}");
    }
    assert_eq!((scope.is_true("input.a == 'full'"), scope.is_true("input.a and input.a < 5")), (Ok(false), Ok(false)));
    assert_eq!(scope.is_true("input.a < 5").unwrap_err().outcome, Outcome::Input);
    assert_eq!(scope.text("{{ window.start }}").unwrap_err().outcome, Outcome::Input);
    assert_eq!(scope.json(&json!("{{ input.a }}")).unwrap_err().outcome, Outcome::Input);
    assert_eq!(scope.text("{{ secrets.GONE }}").err().unwrap().outcome, Outcome::Connector);
}

#[test]
fn a_faulty_template_is_caught_early() {
    let names = Names {
        secrets: Some(vec!["DB".into()]),
        steps: vec!["read".into(), "read-more".into(), "a-b".into()],
        in_loop: false,
    };
    for (template, cause) in [
        ("{{ inptu.region }}", "\"inptu\" is unknown"),
        ("{{ steps.later.x }}", "no step named \"later\""),
        ("{{ steps.a-b }}", "steps['a-b']"),
        ("{{ secrets.API }}", "no secret API"),
        ("{{ item }}", "only within for_each"),
        ("{{ window.stop }}", "start, end"),
        ("{{ input.region ", "end of input"),
    ] {
        assert!(names.check_template(template).unwrap_err().contains(cause), "{template}");
    }
    assert!(names.check_expression("input.a && input.b").unwrap_err().contains("write and"));
    assert_eq!(names.check_template("{{ steps.read.a | upper }} {{ secrets.DB }} $HOME"), Ok(()));
}
