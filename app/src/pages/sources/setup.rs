//! The lines to paste that connect each kind of source.

use leptos::prelude::*;
use model::source::SourceKind;

use crate::Viewer;
use crate::components::controls::{choice, copy_button};
use crate::links::{self, Link};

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
            ("After the command. The check “cleanup” is made by its first ping, and is then expected daily.", format!("./cleanup.sh; curl -fsS -m 10 --retry 5 \"{pings}/cleanup/$?\"'?create=1'")),
            ("Or, with its start and its output:", format!("runitor -api-url {origin}/ping -ping-key {ping_key} -slug cleanup -create -- ./cleanup.sh")),
        ],
        SourceKind::Reports => vec![
token("cron"),
            (
                "In the crontab, with the whole path to runboard. Put a line that has cd, && or | in sh -c '…':",
                format!("RUNBOARD_URL={origin}\nRUNBOARD_TOKEN=TOKEN\n0 3 * * * /usr/bin/runboard exec --job backup -- ./backup.sh"),
            ),
            (
                "Or post a report:",
                format!("curl {origin}/api/v1/reports -H \"Authorization: Bearer TOKEN\" --json '{{\"job\": \"export\", \"external_id\": \"1\", \"status\": \"finished\"}}'"),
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
