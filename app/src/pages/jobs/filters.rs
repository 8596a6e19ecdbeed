//! The Jobs page's panel of filters.

use std::collections::BTreeSet;

use leptos::prelude::*;
use model::job::Listed;

use super::query::{FILTERS, JobsQuery, PLACES};
use crate::Viewer;
use crate::components::badge::Look;
use crate::components::dialog::text_field;
use crate::components::filters::{checklist, group, panel};

pub(super) fn dialog(viewer: &Viewer, query: &JobsQuery, jobs: &[Listed]) -> AnyView {
    let here = &query.link;
    let field = |key: &'static str, label: &'static str, example| {
        text_field(key, label, here.get(key).map(str::to_owned), example)
    };
    let statuses: BTreeSet<_> = jobs.iter().map(Listed::status).chain(query.statuses.iter().copied()).collect();
    let statuses =
        statuses.into_iter().map(|status| (status.as_str().to_owned(), Look::of_job(status).label.to_owned()));
    let places = PLACES.map(|(key, label, of)| {
        let names: BTreeSet<&str> = jobs.iter().filter_map(|job| of(job)).collect();
        group(label, checklist(here, key, names.into_iter().map(|name| (name.to_owned(), name.to_owned()))))
    });
    let groups = view! {
        {group("Job", field("q", "Name contains", "orders"))}
        {group("Status", checklist(here, "status", statuses))}
        {group("Backlog", [field("backlog_over", "More than", "10m"), field("backlog_under", "Less than", "2h")])}
        {group("Created", [("created_after", "After"), ("created_before", "Before"), ("created_on", "On")].map(|(key, label)| field(key, label, "2027-01-02")))}
        {places}
    };
    let keys: Vec<&str> = FILTERS.iter().map(|(key, _)| *key).chain(["q", "status", "page"]).collect();
    panel(viewer, "Filter jobs".into(), here, &keys, groups)
}
