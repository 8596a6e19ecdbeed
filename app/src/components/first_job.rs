use leptos::prelude::*;

use crate::Viewer;

/// What an empty page says.
pub fn first_job(viewer: &Viewer, heading: &'static str) -> AnyView {
    let (origin, folder) = (&viewer.origin, viewer.engine.job_folder().path);
    let exec = format!(
        "export RUNBOARD_URL={origin}\nexport RUNBOARD_TOKEN=$(runboard token create cron --scope report)\nrunboard exec --job backup -- ./backup.sh"
    );
    let report = format!(
        "curl {origin}/api/v1/reports \\\n  -H \"Authorization: Bearer $RUNBOARD_TOKEN\" \\\n  \
         --json '{{\"job\": \"export\", \"external_id\": \"1\", \"status\": \"finished\", \"items\": 120}}'"
    );
    view! {
        <section class="card first-job">
            <h2>{heading}</h2>
            <p class="muted">"Add a job in one of three ways. It appears here at once."</p>
            <h3>"Let Runboard run it"</h3>
            <p>"Save this as "<code>{format!("{folder}/hello.toml")}</code></p>
            <pre tabindex="0">"schedule = \"* * * * *\"\n\n[[step]]\nrun = \"echo hello\""</pre>
            <h3>"Watch a command that cron or systemd runs"</h3>
            <p>"Make the token with the same "<code>"--data"</code>" or "<code>"--database-url"</code>" as this server."</p>
            <pre tabindex="0">{exec}</pre>
            <h3>"Report from any program"</h3>
            <pre tabindex="0">{report}</pre>
            <p>"For Celery, Airflow, Spark, dbt, pings and imports, see "<a class="link" href=crate::links::SOURCES>"Sources"</a>"."</p>
        </section>
    }
    .into_any()
}
