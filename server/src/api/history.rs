//! Many runs at once: lists, counts and exports, which all take the same filters.

use axum::extract::RawQuery;
use axum::response::Response;
use axum::{Extension, Json};
use engine::Session;
use engine::calendar::Zone;
use model::areas::History;
use model::filter::RunFilter;
use model::history::{Cursor, Effort, Histogram, Tally};
use model::{Error, Status, Timestamp};
use serde::{Deserialize, Serialize};
use utoipa::openapi::path::{Parameter, ParameterBuilder, ParameterIn};
use utoipa::{IntoParams, PartialSchema, ToSchema};

use super::runs::RunView;
use super::{Answer, Caller};

pub(super) struct RunsQuery {
    pub filter: RunFilter,
    limit: usize,
    cursor: Option<Cursor>,
    format: String,
}

impl IntoParams for RunsQuery {
    fn into_params(_: impl Fn() -> Option<ParameterIn>) -> Vec<Parameter> {
        let own = [
            ("limit", "For lists: from 1 to 500. Default: 50."),
            ("cursor", "For lists: the `next` of the page before."),
            ("zone", "The zone of dates and times that name none. Default: UTC."),
            ("format", "For exports: `csv` (default) or `json`."),
        ];
        let parameter = |(key, meaning): (String, String)| {
            let parameter = ParameterBuilder::new()
                .name(key)
                .parameter_in(ParameterIn::Query)
                .required(utoipa::openapi::Required::False);
            parameter.description(Some(meaning)).schema(Some(String::schema())).build()
        };
        model::filter::keys()
            .into_iter()
            .chain(own.map(|(key, meaning)| (key.into(), meaning.into())))
            .map(parameter)
            .collect()
    }
}

impl RunsQuery {
    pub fn parse(RawQuery(query): RawQuery) -> Result<Self, Error> {
        let mut parsed = Self { filter: RunFilter::default(), limit: 50, cursor: None, format: "csv".into() };
        let query = query.unwrap_or_default();
        let pairs = || form_urlencoded::parse(query.as_bytes()).filter(|(_, value)| !value.is_empty());
        let zone = pairs()
            .find(|(key, _)| key == "zone")
            .map_or(Ok(Zone::UTC), |(_, name)| Zone::named(&name))
            .map_err(Error::Invalid)?;
        for (key, value) in pairs().filter(|(key, _)| key != "zone") {
            parsed
                .set(&key, &value, &zone)
                .map_err(|error| Error::Invalid(format!("{}: {error}", model::text::shorten(&key, 40))))?;
        }
        Ok(parsed)
    }

    fn set(&mut self, key: &str, value: &str, zone: &Zone) -> Result<(), Error> {
        match key {
            "limit" => self.limit = value.parse().unwrap_or(0),
            "cursor" => self.cursor = Some(value.parse()?),
            "format" => value.clone_into(&mut self.format),
            _ if self.filter.narrow(key, value, zone)? => {}
            _ => return Err(Error::invalid("there is no such filter")),
        }
        Ok(())
    }

    /// Always exact, however long conditions make that take.
    async fn count(&self, session: &Session) -> Result<(Tally, Histogram), Error> {
        session.survey(&self.filter, Effort::Most).await.map(|survey| (survey.tally, survey.histogram))
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct RunList {
    pub items: Vec<RunView>,
    /// Pass it as `cursor` for the next page. Null on the last.
    pub next: Option<String>,
    /// Set if the page is short, or empty, because a search by a column's filter stopped at this time. `next` goes on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub searched_to: Option<Timestamp>,
}

/// List runs, newest first
#[utoipa::path(get, path = "/runs", operation_id = "listRuns", params(RunsQuery), responses((status = 200, description = "A page of runs", body = RunList)))]
pub async fn list(Extension(session): Caller, query: RawQuery) -> Answer<Json<RunList>> {
    let query = RunsQuery::parse(query)?;
    let page = session.runs(&query.filter, query.cursor, query.limit, Effort::Usual).await?;
    Ok(Json(RunList {
        items: page.runs.into_iter().map(RunView::from).collect(),
        next: page.next.map(|next| next.to_string()),
        searched_to: page.next.filter(|_| page.is_partial).map(|next| next.scheduled_at),
    }))
}

/// Download every run that matches, newest first
#[utoipa::path(get, path = "/runs/export", operation_id = "exportRuns", params(RunsQuery), responses((status = 200, description = "CSV, or a JSON array", body = String, content_type = "text/csv")))]
pub async fn export(Extension(session): Caller, query: RawQuery) -> Answer<Response> {
    let query = RunsQuery::parse(query)?;
    Ok(super::export::runs(session, query.filter, &query.format).await?)
}

#[derive(Serialize, ToSchema)]
pub struct Counts {
    scheduled: i64,
    queued: i64,
    parked: i64,
    running: i64,
    finished: i64,
    failed: i64,
}

impl From<&Tally> for Counts {
    fn from(tally: &Tally) -> Self {
        let statuses =
            [Status::Scheduled, Status::Queued, Status::Parked, Status::Running, Status::Finished, Status::Failed];
        let [scheduled, queued, parked, running, finished, failed] =
            statuses.map(|status| tally.count(|state| state.status() == status));
        Self { scheduled, queued, parked, running, finished, failed }
    }
}

/// Count runs by status
#[utoipa::path(get, path = "/runs/counts", operation_id = "countRuns", params(RunsQuery), responses((status = 200, description = "Exact counts", body = Counts)))]
pub async fn counts(Extension(session): Caller, query: RawQuery) -> Answer<Json<Counts>> {
    let query = RunsQuery::parse(query)?;
    let tally = if query.filter.conditions.is_empty() {
        session.tally(&query.filter).await?
    } else {
        query.count(&session).await?.0
    };
    Ok(Json((&tally).into()))
}

#[derive(Serialize, ToSchema)]
pub struct Bucket {
    start: Timestamp,
    end: Timestamp,
    #[serde(flatten)]
    counts: Counts,
}

/// Count runs by time and status
///
/// Up to about 100 equal buckets, oldest first. Without `to`, they end with the one that holds the present.
#[utoipa::path(get, path = "/runs/histogram", operation_id = "runHistogram", params(RunsQuery), responses((status = 200, description = "The buckets", body = [Bucket])))]
pub async fn histogram(Extension(session): Caller, query: RawQuery) -> Answer<Json<Vec<Bucket>>> {
    let query = RunsQuery::parse(query)?;
    let Histogram { buckets, tallies } = if query.filter.conditions.is_empty() {
        session.histogram(&query.filter).await?
    } else {
        query.count(&session).await?.1
    };
    let bucket = |(index, tally): (usize, &Tally)| Bucket {
        start: buckets.start_of(index),
        end: buckets.start_of(index + 1),
        counts: tally.into(),
    };
    Ok(Json(tallies.iter().enumerate().map(bucket).collect()))
}
