use model::areas::Snapshots;
use model::report::Report;
use model::snapshot::{ValueAddress, ValueKind};
use model::{Error, RunId};

use crate::app::TestApp;

on_both_databases!(
    a_snapshot_holds_the_outputs_up_to_its_step_with_their_digits,
    big_and_deep_values_are_read_a_little_at_a_time
);

async fn with_outputs(app: &TestApp, outputs: &[(&str, &str)]) -> RunId {
    let steps: Vec<_> = outputs
        .iter()
        .map(|(name, json)| format!(r#"{{"name":"{name}","status":"finished","output":{json}}}"#))
        .collect();
    let report: Report = serde_json::from_str(&format!(
        r#"{{"job":"j","external_id":"1","status":"finished","steps":[{}]}}"#,
        steps.join(",")
    ))
    .unwrap();
    app.send(vec![report.check()]).await.unwrap().remove(0).unwrap().run.id
}

fn address(run: RunId, step: &str, path: &[usize]) -> ValueAddress {
    ValueAddress { run, step: Some(step.into()), path: path.into() }
}

async fn a_snapshot_holds_the_outputs_up_to_its_step_with_their_digits(app: TestApp) {
    const NUMBERS: &str = r#"{"z":9007199254740993,"a":0.12345678901234567891,"\ud800":"\u0000"}"#;
    let run = with_outputs(&app, &[("one", NUMBERS), ("two", "[]"), ("three", "3")]).await;
    assert_eq!(
        app.admin.snapshot(run, "two").await.unwrap(),
        format!(r#"{{"input":null,"steps":{{"one":{NUMBERS},"two":[]}}}}"#)
    );
    let members = app.admin.value_page(&address(run, "one", &[]), 0).await.unwrap().members;
    let shown: Vec<_> = members.iter().map(|row| (row.label.as_str(), row.preview.as_str())).collect();
    assert_eq!(shown, [("z", "9007199254740993"), ("a", "0.12345678901234567891"), ("\\ud800", "\0")]);
    std::assert_matches!(app.admin.snapshot(run, "../canary").await, Err(Error::NotFound(_)));
}

async fn big_and_deep_values_are_read_a_little_at_a_time(app: TestApp) {
    let (rows, deep) =
        (serde_json::to_string(&vec!["x".repeat(200); 250]).unwrap(), "[".repeat(10_000) + &"]".repeat(10_000));
    let run = with_outputs(&app, &[("rows", &rows), ("deep", &deep)]).await;
    let page = app.admin.value_page(&address(run, "rows", &[]), 200).await.unwrap();
    assert_eq!(
        (page.value.members, page.members.len(), page.members[0].label.as_str(), page.members[0].cut),
        (250, 50, "200", true)
    );
    assert_eq!(app.admin.value_text(&address(run, "rows", &[249])).await.unwrap(), "x".repeat(200));
    assert_eq!(
        app.admin.value_page(&address(run, "deep", &[0; 64]), 0).await.unwrap().members[0].kind,
        ValueKind::Array
    );
    assert!(
        app.admin.value_page(&address(run, "deep", &[0; 65]), 0).await.unwrap_err().to_string().contains("levels deep")
    );
}
