//! The lines to paste that connect each kind of source.

use leptos::prelude::*;
use model::source::SourceKind;

use crate::Viewer;
use crate::components::controls::{choice, copy_button};
use crate::components::dialog::{Ask, text_field};
use crate::links::{self, Link, SOURCES};

pub(super) fn about(kind: SourceKind) -> (&'static str, &'static str) {
    match kind {
        SourceKind::Celery => {
            ("Celery", "Tasks, retries, results, workers and queues, from a Redis or RabbitMQ broker.")
        }
        SourceKind::OpenLineage => {
            ("OpenLineage", "Runs of Airflow, Spark, dbt and Flink, with their parts, row counts and datasets.")
        }
        SourceKind::Airflow => {
            ("Airflow", "Restart, Cancel and task logs, for the runs that Airflow 3 sends by OpenLineage.")
        }
        SourceKind::Pings => {
            ("Pings", "A curl line or runitor, as for Healthchecks. A ping that does not come is a missed run.")
        }
        SourceKind::Reports => (
            "Commands and reports",
            "Any command, with its log and a Cancel button; or any program that can post JSON.",
        ),
        SourceKind::Imports => ("Imports", "A crontab as job files, or the history of Upsolver or Matillion."),
    }
}

pub(super) fn steps(viewer: &Viewer, here: &Link, kind: SourceKind, ping_key: &str) -> AnyView {
    let (origin, pings) = (&viewer.origin, links::ping(&viewer.origin, ping_key));
    let token = |name: &str| {
        (
            "Make a token, on the server and with its --data or --database-url:",
            format!("runboard token create {name} --scope report"),
        )
    };
    let client = ("Where the command runs:", format!("export RUNBOARD_URL={origin}\nexport RUNBOARD_TOKEN=TOKEN"));
    let steps = match kind {
        SourceKind::Celery => vec![
            ("Start the server with the broker's address. Put NAME= in front of each of several.", "RUNBOARD_CELERY=redis://localhost:6379/0 runboard serve".into()),
            (
                "That is enough. With these Celery settings no event is lost as a worker starts, waiting tasks show, and Restart has exact arguments:",
                "worker_send_task_events = True\ntask_send_sent_event = True\nresult_extended = True  # with a Redis result backend".into(),
            ),
        ],
        SourceKind::OpenLineage => vec![
            token("lineage"),
            ("For Airflow, with apache-airflow-providers-openlineage, and for dbt, run as dbt-ol:", format!("export OPENLINEAGE_URL={origin}\nexport OPENLINEAGE_API_KEY=TOKEN")),
            (
                "For Spark, with the openlineage-spark package:",
                format!(
                    "spark.extraListeners io.openlineage.spark.agent.OpenLineageSparkListener\nspark.openlineage.transport.type http\n\
                     spark.openlineage.transport.url {origin}\nspark.openlineage.transport.auth.type api_key\nspark.openlineage.transport.auth.apiKey TOKEN"
                ),
            ),
        ],
        SourceKind::Airflow => vec![(
            "Once its events arrive, start the server with Airflow's address. If it has an OpenLineage namespace, put NAMESPACE= in front.",
            "RUNBOARD_AIRFLOW=https://USER:PASSWORD@airflow.example.com runboard serve".into(),
        )],
        SourceKind::Pings => vec![
            ("After the command. The check “backup” is made by its first ping, and is then expected daily.", format!("./backup.sh; curl -fsS -m 10 --retry 5 \"{pings}/backup/$?\"'?create=1'")),
            ("Or, with its start and its output:", format!("runitor -api-url {origin}/ping -ping-key {ping_key} -slug backup -create -- ./backup.sh")),
        ],
        SourceKind::Reports => vec![
            token("cron"),
            client,
            ("Put this before the command:", "runboard exec --job backup -- ./backup.sh".into()),
            (
                "Or post a report:",
                format!("curl {origin}/api/v1/reports -H \"Authorization: Bearer $RUNBOARD_TOKEN\" --json '{{\"job\": \"export\", \"external_id\": \"1\", \"status\": \"finished\"}}'"),
            ),
        ],
        SourceKind::Imports => vec![
            ("A crontab needs no server:", "crontab -l | runboard import crontab /dev/stdin --out jobs".into()),
            token("import"),
            client,
            ("History:", "runboard import upsolver task_executions.csv\nrunboard import matillion history.json".into()),
        ],
    };
    let step = |(about, lines): (&'static str, String)| view! { <div class="advice"><p>{about}</p><pre>{lines.clone()}</pre>{copy_button("Copy", "data-copy", lines)}</div> };
    let renew = (kind == SourceKind::Pings).then(|| view! { <p>"Whoever has the key can ping any check. "{choice(here.clone().with("dialog", "renew-key"), false, "link", "Make a new key…")}</p> });
    (steps.into_iter().map(step).collect_view(), renew).into_any()
}

pub(super) fn verb(verb: &'static str) -> AnyView {
    view! { <input type="hidden" name="verb" value=verb /> }.into_any()
}

pub(super) fn add_check(here: &Link) -> AnyView {
    let fields = [
        text_field("name", "Name", None, "backup"),
        text_field("ids", "Its UUID or address in Healthchecks (optional), so that only the host changes", None, ""),
        verb("add-check"),
    ];
    Ask { title: "Add a check".into(), action: SOURCES.into(), button: "Add the check", is_destructive: false }
        .view(here, fields)
}

pub(super) fn renew_key(here: &Link) -> AnyView {
    let about =
        view! { <p>"Pings with the present key will get 404. Addresses with a check's UUID go on working."</p> };
    Ask { title: "Make a new ping key?".into(), action: SOURCES.into(), button: "Make a new key", is_destructive: true }
        .view(here, (about, verb("renew-key")))
}
