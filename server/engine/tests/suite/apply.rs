use model::apply::{Effect, JobSet};
use model::areas::Jobs;
use model::{Error, Result};

use crate::app::{STEP, TestApp};

on_both_databases!(a_preview_says_what_applying_does, a_set_with_a_problem_changes_nothing);

async fn apply(
    app: &TestApp,
    name: &str,
    files: &[(&str, &str)],
    preview: bool,
) -> Result<Vec<(String, Effect, Option<String>)>> {
    let files = files.iter().map(|(name, text)| (name.to_string(), text.to_string())).collect();
    let changes = app.admin.apply(JobSet { name: name.into(), files, preview }).await?;
    Ok(changes.into_iter().map(|change| (change.job, change.effect, change.taken_from)).collect())
}

async fn a_preview_says_what_applying_does(app: TestApp) {
    app.define(&[("filed", STEP)]).await;
    let edited = format!("priority = 1{STEP}");
    let steps = [
        ("one", vec![("a", STEP), ("b", STEP)], vec![("a", Effect::Add, None), ("b", Effect::Add, None)]),
        ("one", vec![("a", STEP), ("b", STEP)], vec![]),
        ("two", vec![("filed", STEP)], vec![("filed", Effect::Change, Some("/jobs"))]),
        ("one", vec![("a", &*edited)], vec![("a", Effect::Change, None), ("b", Effect::Retire, None)]),
        ("one", vec![("a", &*edited), ("b", STEP)], vec![("b", Effect::Restore, None)]),
    ];
    for (name, files, expected) in steps {
        let expected: Vec<_> =
            expected.into_iter().map(|(job, effect, from)| (job.to_owned(), effect, from.map(str::to_owned))).collect();
        for preview in [true, true, false] {
            assert_eq!(apply(&app, name, &files, preview).await.unwrap(), expected);
        }
    }
    app.define(&[]).await;
    let mut jobs: Vec<_> = app
        .admin
        .jobs()
        .await
        .unwrap()
        .iter()
        .filter_map(|job| job.own.clone())
        .map(|own| (own.version, own.retired))
        .collect();
    jobs.sort();
    assert_eq!(jobs, [(1, false), (2, false), (2, false)]);
}

async fn a_set_with_a_problem_changes_nothing(app: TestApp) {
    let looped = format!("after = 'bad'{STEP}");
    for (name, text, words) in
        [("bad", "nope = 1", "bad.toml:1:1"), ("../bad", STEP, "not a file's name"), ("bad", &looped, "follow itself")]
    {
        let refusal = apply(&app, "set", &[("good", STEP), (name, text)], false).await;
        assert!(matches!(&refusal, Err(Error::Invalid(why)) if why.contains(words)), "{refusal:?}");
    }
    assert_eq!(*app.admin.jobs().await.unwrap(), []);
}
