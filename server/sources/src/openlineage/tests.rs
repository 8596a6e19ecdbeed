use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;

fn event(event_type: &str, facets: Value) -> Value {
    json!({"eventType": event_type, "eventTime": "2027-01-02T09:00:00.123456", "job": {"namespace": "n", "name": "j"}, "run": {"runId": "1", "facets": facets}})
}

fn update(event: &Value) -> WatchedUpdate {
    read(&event.to_string()).unwrap().unwrap()
}

#[test]
fn only_names_with_a_date_an_id_or_a_number_have_a_family() {
    let family = |name| names::family(name).map(|family| (family.pattern, family.most));
    for name in [
        "s3_load_1729097570970",
        "s3_load_2027-01-02T09:00:00",
        "s3_load_2027_01_02_09_00_00_123",
        "s3_load_0192963f-929e-731b-a075-9bb14bf41d38",
    ] {
        assert_eq!(family(name), Some(("s3_load_*".into(), 3)), "{name}");
    }
    assert_eq!((family("shard_7"), family("orders.load")), (Some(("shard_*".into(), 100)), None));
}

#[test]
fn a_facet_of_the_wrong_shape_is_left_out_and_the_event_kept() {
    let read =
        update(&event("complete", json!({"parent": 7, "nominalTime": {"nominalStartTime": "2027-01-01T00:00:00Z"}})));
    assert_eq!((read.update.execution.state, read.facts.parent), (State::Ended(Outcome::Success), None));
    assert_eq!(read.update.execution.finished_at.unwrap().to_string(), "2027-01-02T09:00:00.123Z");
    assert_eq!(read.facts.window.unwrap().end.to_string(), "2027-01-01T00:00:00Z");
}

#[test]
fn an_error_does_not_repeat_a_secret() {
    let facets = json!({
        "environmentVariables": {"environmentVariables": [{"name": "DB_PASSWORD", "value": "first-secret"}, {"name": "REGION", "value": "europe"}]},
        "spark_properties": {"properties": {"spark.hadoop.fs.s3a.secret.key": "second-secret", "partition_key": "europe"}},
        "errorMessage": {"message": "first-secret second-secret europe postgres://app:p@ss@db/shop?password=third&ssl=1"},
    });
    let error = update(&event("FAIL", facets)).update.execution.error.unwrap();
    assert_eq!(error, "*** *** europe postgres://app:***@db/shop?password=***&ssl=1");
}

#[test]
fn rows_written_count_before_rows_read() {
    let dataset = |side: &str, name: &str, rows: i64| json!({"namespace": "s3a://key:secret@lake", "name": name, format!("{side}Facets"): {format!("{side}Statistics"): {"rowCount": rows}}});
    let mut event = event("COMPLETE", json!({}));
    event["inputs"] = json!([dataset("input", "/raw", 100)]);
    assert_eq!(update(&event).update.execution.counts.items, Some(100));
    event["eventType"] = "RUNNING".into();
    assert_eq!(update(&event).update.execution.counts.items, None);
    event["outputs"] = json!([dataset("output", "/b", 3), dataset("output", "/a", 4), dataset("output", "/c", -1)]);
    let read = update(&event);
    assert_eq!(read.update.execution.counts.items, Some(7));
    assert_eq!(read.facts.endpoints.map(|named| named.unwrap().1.name), ["lake/raw", "lake/a +2"]);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_name_is_mended_or_refused(name in "(?s).{0,600}") {
        let mut event = event("START", json!({}));
        event["job"]["name"] = name.into();
        if let Ok(Some(read)) = read(&event.to_string()) {
            prop_assert!(check_name("job", &read.job.name).is_ok());
        }
    }
}
