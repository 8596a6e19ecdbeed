use std::time::Duration;

use model::Error;
use model::areas::Queries;
use model::query::{MAX_ROWS, MOST_AT_ONCE, READY_MADE, TABLES};
use serde_json::json;

use crate::app::{TestApp, at};

on_both_databases!(
    each_table_has_the_columns_of_its_reference,
    the_ready_made_queries_give_these_answers,
    times_compare_with_dates_as_people_write_them,
    times_can_be_shifted_cut_and_taken_apart,
    everyday_sql_means_the_same_on_both_databases,
    text_stays_text,
    nothing_but_the_three_tables_can_be_reached,
    an_error_has_its_place,
    an_answer_has_limits,
    a_dropped_query_stops_and_gives_up_its_place,
    a_mangled_query_is_answered_or_refused,
);

const ENDLESS: &str = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)";

/// On each of three days, a load whose step takes as many minutes as the day's number, and a sync that fails.
async fn three_days(app: &TestApp) {
    for day in 6..=8 {
        let time = |minute: i64| at(&format!("2027-01-0{day}T09:{minute:02}"));
        app.set_time(time(30));
        let step = json!({"name": "read", "stage": "data ingestion", "status": "finished", "bytes": day * 100, "started_at": time(1), "finished_at": time(1 + day)});
        app.report(
            json!({"job": "load", "external_id": day, "status": "finished", "scheduled_at": time(0), "steps": [step]}),
        )
        .await;
        app.report(json!({"job": "sync", "external_id": day, "status": "failed", "scheduled_at": time(0), "started_at": time(day), "finished_at": time(20)})).await;
    }
}

async fn each_table_has_the_columns_of_its_reference(app: TestApp) {
    three_days(&app).await;
    for (table, rows) in TABLES.iter().zip([12, 6, 2]) {
        let answer = app.admin.query(&format!("select * from {}", table.name.to_uppercase())).await.unwrap();
        assert_eq!(answer.columns, table.columns.iter().map(|column| column.0).collect::<Vec<_>>());
        assert_eq!(answer.rows.len(), rows);
    }
    let joined = "SELECT j.name, r.status, r.outcome, sum(r.exec_ms) FROM runs r JOIN jobs j ON j.id = r.job_id WHERE j.name = 'sync' GROUP BY 1, 2, 3";
    assert_eq!(app.ask(joined).await, json!([["sync", "failed", "error", 2_340_000]]));
    assert_eq!(app.admin.query(joined).await.unwrap().columns, ["name", "status", "outcome", "sum(r.exec_ms)"]);
}

async fn the_ready_made_queries_give_these_answers(app: TestApp) {
    three_days(&app).await;
    let answers = [
        json!([["data ingestion", "load", 420_000, 480_000, 3]]),
        json!([["sync", 3, "2027-01-08 09:20:00"]]),
        json!([["sync", 480_000, 420_000], ["load", 60_000, 60_000]]),
        json!([["2027-01-06", 600], ["2027-01-07", 700], ["2027-01-08", 800]]),
    ];
    for ((name, query), answer) in READY_MADE.into_iter().zip(answers) {
        assert_eq!(app.ask(query).await, answer, "{name}");
    }
}

async fn times_compare_with_dates_as_people_write_them(app: TestApp) {
    three_days(&app).await;
    for (condition, days) in [
        ("partition_date = '2027-01-07'", 1),
        ("partition_date = DATE '2027-01-07'", 1),
        ("partition_date = '2027-01-07'::date", 1),
        ("partition_date = '7 Jan 2027'", 1),
        ("partition_date = '2027-01-07 00:00:00'", 1),
        ("partition_date >= '2027-01-07 00:00:01'", 1),
        ("partition_date IN ('2027-01-06', '2027-1-8')", 2),
        ("partition_date_str BETWEEN '2027-01-07' AND '2027-01-09'", 2),
        ("partition_date_str LIKE '2027-01-%'", 3),
        ("partition_date = current_date - 1", 1),
        ("partition_date >= current_date - interval '1 day'", 2),
        ("task_start_time >= '2027-01-07'", 2),
        ("'2027-01-07' > task_start_time", 1),
        ("task_start_time = '2027-01-07T09:00:00Z'", 1),
        ("task_start_time = '2027-01-07 10:00+01:00'", 1),
        ("task_start_time <= TIMESTAMP '2027-01-07 09:00:00.000'", 2),
        ("task_start_time > now() - INTERVAL '1' HOUR", 1),
        ("task_start_time > partition_date", 3),
        ("date(task_start_time) = partition_date", 3),
    ] {
        let query = format!("SELECT count(*) FROM task_executions WHERE task_event_type = 'failed' AND {condition}");
        assert_eq!(app.ask(&query).await, json!([[days]]), "{condition}");
    }
}

async fn times_can_be_shifted_cut_and_taken_apart(app: TestApp) {
    three_days(&app).await;
    for (expression, value) in [
        ("started_at + interval '90 minutes'", json!("2027-01-06 10:36:00")),
        ("started_at - interval '2 months'", json!("2026-11-06 09:06:00")),
        ("date_trunc('hour', started_at)", json!("2027-01-06 09:00:00")),
        ("date_trunc('week', started_at)", json!("2027-01-04 00:00:00")),
        ("started_at::date", json!("2027-01-06")),
        ("extract(hour FROM started_at)", json!(9)),
        ("extract(epoch FROM finished_at) - extract(epoch FROM started_at)", json!(840)),
    ] {
        assert_eq!(
            app.ask(&format!("SELECT {expression} FROM runs WHERE id = 2")).await,
            json!([[value]]),
            "{expression}"
        );
    }
}

async fn everyday_sql_means_the_same_on_both_databases(app: TestApp) {
    three_days(&app).await;
    let sync = "WITH s AS (SELECT id, job, exec_ms AS ms, started_at AS a, finished_at AS b, date_trunc('day', started_at) AS d FROM runs WHERE job = 'sync')";
    for (query, value) in [
        ("min(b - a) FROM s", json!(720)),
        ("extract(epoch FROM max(coalesce(b, now())) - min(a)) FROM s", json!(173_640)),
        ("lead(a) OVER (ORDER BY a) - a FROM s ORDER BY 1 DESC LIMIT 1", json!(86_460)),
        ("count(*) FROM s WHERE b - a > interval '12 min 30 s'", json!(2)),
        ("count(*) FROM s WHERE d = '2027-01-07'", json!(1)),
        ("count(*) FROM s WHERE coalesce(b, now()) > '2027-01-07T09:00:00Z'", json!(2)),
        ("current_date - 3 - 1", json!("2027-01-04")),
        ("current_date - DATE '2027-01-01'", json!(7)),
        ("now() + 7 * interval '-1 day'", json!("2027-01-01 09:30:00")),
        ("min(a)::time FROM s", json!("09:06:00")),
        ("date_part('day', min(a)) FROM s", json!(6)),
        ("sum(id) / 8 FROM s", json!(1.5)),
        ("1 / 0", json!(null)),
        ("max('a\u{a0}b')\u{a0}FROM\u{a0}s", json!("a\u{a0}b")),
        ("CAST(2.7 AS int) - -1", json!(4)),
        ("round(10::float / 3, 2)", json!(3.33)),
        ("floor(sqrt(power(3, 2) + 1))", json!(3)),
        ("median(ms) FROM s", json!(780_000)),
        ("mod(9007199254740993, 2) + ceil(1.2) + log(100) + ln(exp(1))", json!(6)),
        ("percentile_disc(0.5) WITHIN GROUP (ORDER BY n) FROM (SELECT 1 AS n UNION SELECT 2) AS pair", json!(1)),
        ("percentile_disc(0.51) WITHIN GROUP (ORDER BY n) FROM (SELECT 1 AS n UNION SELECT 2) AS pair", json!(2)),
        ("percentile_cont(0.25) WITHIN GROUP (ORDER BY ms) FROM s", json!(750_000)),
        ("greatest(1, NULL, 3.5) + least(2, 1)", json!(4.5)),
        ("split_part('1_a_b', '_', 2) || substring('xyz' FROM 2 FOR 1) || position('b' IN 'abc')", json!("ay2")),
        ("count(*) FROM s WHERE job LIKE 'SYNC' OR job NOT ILIKE 'SYN_' OR 'a%' NOT LIKE 'a\\%'", json!(0)),
        ("exec_ms FROM runs ORDER BY exec_ms DESC LIMIT 1", json!(840_000)),
        ("exec_ms FROM runs ORDER BY exec_ms LIMIT 1", json!(720_000)),
        ("count(*) FROM task_executions WHERE shard = '0' AND duration > '720000'", json!(2)),
    ] {
        assert_eq!(app.ask(&format!("{sync} SELECT {query}")).await, json!([[value]]), "{query}");
    }
    for nonsense in ["a + 1", "a + b", "job - 1", "9223372036854775807 + id"] {
        assert!(app.admin.query(&format!("{sync} SELECT {nonsense} FROM s")).await.is_err(), "{nonsense}");
    }
}

async fn text_stays_text(app: TestApp) {
    let mut random = fastrand::Rng::with_seed(5);
    for _ in 0..20 {
        let pieces = ["'", "''", "\\", "\"", "--", "/*", "$1", "?", ";", "é", "\n", " "];
        let texts: Vec<String> = (0..10).map(|_| (0..5).map(|_| random.choice(pieces).unwrap()).collect()).collect();
        let quoted: Vec<_> = texts.iter().map(|text| format!("'{}'", text.replace('\'', "''"))).collect();
        assert_eq!(app.ask(&format!("-- a note\nSELECT {}", quoted.join(", "))).await, json!([texts]));
    }
}

async fn nothing_but_the_three_tables_can_be_reached(app: TestApp) {
    three_days(&app).await;
    for query in [
        "DELETE FROM runs",
        "SELECT 1; DELETE FROM runs",
        "WITH gone AS (DELETE FROM runs RETURNING id) SELECT * FROM gone",
        "SELECT * INTO copy FROM runs",
        "SELECT * FROM runs FOR UPDATE",
        "PRAGMA query_only = OFF",
        "SELECT * FROM credentials",
        "SELECT * FROM \"credentials\"",
        "SELECT (SELECT hash FROM credentials)",
        "SELECT 1 FROM jobs ORDER BY (SELECT 1 FROM credentials)",
        "SELECT 1 UNION SELECT 1 FROM credentials",
        "WITH credentials AS (SELECT * FROM credentials) SELECT * FROM credentials",
        "SELECT * FROM (WITH credentials AS (SELECT 1) SELECT 1) AS a, credentials",
        "SELECT webhook_secret FROM jobs",
        "SELECT * FROM main.jobs",
        "SELECT * FROM public.jobs",
        "SELECT * FROM sqlite_master",
        "SELECT * FROM pg_catalog.pg_user",
        "SELECT * FROM information_schema.tables",
        "SELECT * FROM pragma_table_info('jobs')",
        "SELECT 'credentials'::regclass",
        "SELECT current_user",
        "SELECT pg_sleep(1)",
        "SELECT pg_catalog.lower('A')",
        "SELECT set_config('role', 'none', false)",
        "SELECT query_to_xml('SELECT 1', true, true, '')",
        "SELECT load_extension('none')",
    ] {
        let refusal = app.admin.query(query).await;
        assert!(matches!(refusal, Err(Error::InQuery { .. })), "{query}: {refusal:?}");
    }
    assert_eq!(app.runs().await.len(), 6);
}

async fn an_error_has_its_place(app: TestApp) {
    for (query, place, words) in [
        ("SELECT 'é', nope FROM jobs", (1, 13), "nope"),
        ("SELECT id\nFROM jobs\n  WHERE nmae = 'a'", (3, 9), "nmae"),
        ("SELECT id FROM jobs WHERE created_at > now() AND\nid = nope", (2, 6), "nope"),
        ("SELECT id FROM job", (1, 16), "There is no table job"),
        ("SELECT id FROM jobs WHERE id = = 1", (1, 32), "Expected"),
        ("SELECT (1", (1, 10), "the end of the query"),
        ("SELECT 'a", (1, 8), "Unterminated"),
        ("SELECT 1 FROM jobs WHERE created_at > '01/02/2027'", (1, 39), "01/02/2027"),
    ] {
        match app.admin.query(query).await {
            Err(Error::InQuery { line, column, why }) => {
                assert!((line, column) == place && why.contains(words), "{query}: {line}:{column} {why}")
            }
            other => panic!("{query}: {other:?}"),
        }
    }
}

async fn an_answer_has_limits(app: TestApp) {
    let rows = app.admin.query(&format!("{ENDLESS} SELECT i FROM n")).await.unwrap();
    assert_eq!((rows.rows.len(), rows.truncated), (MAX_ROWS, true));
    let doubled = |times| {
        format!(
            "WITH RECURSIVE t(n, s) AS (SELECT 0, CAST('x' AS TEXT) UNION ALL SELECT n + 1, s || s FROM t WHERE n < {times})"
        )
    };
    let wide = format!(
        "{}, r(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM r WHERE i < 99) SELECT s FROM t, r WHERE n = 19",
        doubled(19)
    );
    let bytes = app.admin.query(&wide).await.unwrap();
    assert_eq!((bytes.rows.len(), bytes.truncated), (31, true));
    for (query, words) in [
        (format!("{} SELECT s FROM t", doubled(21)), "over the limit of 1 MiB"),
        (format!("SELECT {}1{}", "(".repeat(5000), ")".repeat(5000)), "nested too deeply"),
        (format!("SELECT 1{}", "+1".repeat(9000)), "nested too deeply"),
        (format!("SELECT 1{}", " UNION SELECT 1".repeat(1300)), "nested too deeply"),
        (format!("DELETE FROM runs WHERE 1{}", "+1".repeat(9000)), "Only a SELECT"),
        (format!("SELECT 1::oid{}", "[]".repeat(9000)), ""),
        (format!("SELECT nope(1{})", "+1".repeat(9000)), "cannot be used"),
        (format!("SELECT (1{})::regclass", "+1".repeat(9000)), "cannot be used"),
        (format!("SELECT 1{} INTO a", "+1".repeat(9000)), "Nothing can be changed"),
        (format!("SELECT '{}'", "x".repeat(20_000)), "at most 20,000 bytes"),
        (" -- nothing".into(), "empty"),
    ] {
        let refusal = app.admin.query(&query).await.unwrap_err().to_string();
        assert!(refusal.contains(words), "{}: {refusal}", &query[..11]);
    }
}

async fn a_dropped_query_stops_and_gives_up_its_place(app: TestApp) {
    let heavy = format!("{ENDLESS} SELECT count(*) FROM n");
    let mut running: Vec<_> = (0..MOST_AT_ONCE).map(|_| app.admin.query(&heavy)).collect();
    for query in &mut running {
        assert!(tokio::time::timeout(Duration::from_millis(50), query).await.is_err());
    }
    std::assert_matches!(app.admin.query("SELECT 1").await, Err(Error::Conflict(_)));
    app.report(json!({"job": "j", "external_id": 1, "status": "finished"})).await;
    drop(running);
    let has_room = async {
        while app.admin.query("SELECT 1").await.is_err() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    // Short of the time limit, which would also stop them.
    tokio::time::timeout(Duration::from_secs(20), has_room).await.unwrap();
}

async fn a_mangled_query_is_answered_or_refused(app: TestApp) {
    let mut random = fastrand::Rng::with_seed(11);
    for _ in 0..150 {
        let mut words: Vec<&str> =
            random.choice(READY_MADE).unwrap().1.split_inclusive([' ', '(', ')', '\'']).collect();
        let [from, to] = [(); 2].map(|()| random.usize(..words.len()));
        if random.bool() {
            words.swap(from, to)
        } else {
            _ = words.remove(from)
        }
        let answer = app.admin.query(&words.concat()).await;
        assert!(
            matches!(answer, Ok(_) | Err(Error::InQuery { .. } | Error::Invalid(_))),
            "{}: {answer:?}",
            words.concat()
        );
    }
}
