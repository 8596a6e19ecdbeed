//! What differs between two runs.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::execution::Execution;
use crate::run::Run;
use crate::snapshot::{ValueKind, members, plain_text};
use crate::step::Step;
use crate::text::{byte_size, duration, grouped, shorten};

pub const MOST_STEPS: usize = 30;
const SHAPE_DEPTH: usize = 3;
const SHAPE_MEMBERS: usize = 50;

/// All that is compared of one run.
pub struct Side {
    pub run: Run,
    /// Those at the top level.
    pub steps: Vec<Step>,
    /// `None` once it has expired.
    pub shapes: BTreeMap<String, Option<String>>,
    pub definition: String,
    pub input: String,
}

/// Each pair has the run that was asked about, and then the other.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Comparison {
    pub runs: [crate::RunId; 2],
    pub rows: Vec<Difference>,
    /// The texts of their job files, if those differ.
    pub definitions: Option<[String; 2]>,
    pub inputs: Option<[String; 2]>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Difference {
    /// Null for the run as a whole.
    pub step: Option<String>,
    pub subject: String,
    pub values: [Option<String>; 2],
    /// For times and counts, by a factor of two or more.
    pub differs: bool,
}

struct Rows<'a> {
    rows: &'a mut Vec<Difference>,
    step: Option<&'a str>,
}

impl Rows<'_> {
    fn add(&mut self, subject: &str, values: [Option<String>; 2], differs: bool) {
        if values != [None, None] {
            self.rows.push(Difference { step: self.step.map(str::to_owned), subject: subject.into(), values, differs });
        }
    }

    fn texts(&mut self, subject: &str, values: [Option<String>; 2]) {
        let differs = values[0] != values[1];
        self.add(subject, values.map(|value| value.map(|text| shorten(&text, 600).into_owned())), differs);
    }

    /// A gap of up to `noise` is none.
    fn amounts(&mut self, subject: &str, amounts: [Option<i64>; 2], noise: i64, text: fn(i64) -> String) {
        let differs = match amounts {
            [Some(a), Some(b)] => a.max(b) / 2 >= a.min(b) && (a - b).abs() > noise,
            [a, b] => a != b,
        };
        self.add(subject, amounts.map(|amount| amount.map(text)), differs);
    }

    fn executions(&mut self, both: [Option<&Execution>; 2]) {
        self.texts("Outcome", both.map(|it| it.map(|it| it.state.label().to_owned())));
        self.texts("Error", both.map(|it| it?.error.clone()));
        self.amounts("Exec time", both.map(|it| it?.exec_ms()), 1000, duration);
        self.amounts("Items", both.map(|it| it?.counts.items), 0, grouped);
        self.amounts("Rejected", both.map(|it| it?.counts.rejected), 0, grouped);
        self.amounts("Bytes", both.map(|it| it?.counts.bytes), 0, byte_size);
    }
}

impl Comparison {
    pub fn of(sides: [Side; 2]) -> Self {
        let (mut all, both) = (Vec::new(), sides.each_ref());
        let mut rows = Rows { rows: &mut all, step: None };
        rows.executions(both.map(|side| Some(&side.run.execution)));
        rows.amounts("Wait time", both.map(|side| side.run.wait_ms()), 1000, duration);
        let versions = both.map(|side| side.run.job_version.map(|version| format!("version {version}")));
        rows.add("Definition", versions, both[0].definition != both[1].definition);
        rows.texts("Shard", both.map(|side| side.run.shard.map(|shard| shard.to_string())));
        let inputs = both.map(|side| side.input.clone());
        let in_brief = |input: &String| shorten(&Vec::from_iter(input.split_whitespace()).join(" "), 80).into_owned();
        rows.add(
            "Input",
            inputs.each_ref().map(|input| (!input.is_empty()).then(|| in_brief(input))),
            inputs[0] != inputs[1],
        );
        rows.texts("Agent", both.map(|side| side.run.agent.clone()));
        rows.texts("Queue", both.map(|side| side.run.queue.clone()));
        let mut seen = BTreeSet::new();
        for name in both.iter().flat_map(|side| &side.steps).map(|step| &step.name).filter(|name| seen.insert(*name)) {
            let mut rows = Rows { rows: &mut all, step: Some(name) };
            let steps = both.map(|side| side.steps.iter().find(|step| step.name == *name));
            rows.executions(steps.map(|step| Some(&step?.execution)));
            rows.amounts("Peak memory", steps.map(|step| step?.peak_bytes), 10 << 20, byte_size);
            let shapes = both.map(|side| side.shapes.get(name));
            let differs = shapes[0] != shapes[1] && !shapes.contains(&Some(&None));
            rows.add("Output shape", shapes.map(|shape| Some(shape?.clone().unwrap_or("Expired".into()))), differs);
        }
        let if_unequal = |texts: [String; 2]| (texts[0] != texts[1]).then_some(texts);
        Self {
            runs: both.map(|side| side.run.id),
            rows: all,
            inputs: if_unequal(inputs),
            definitions: if_unequal(both.map(|side| side.definition.clone())),
        }
    }
}

/// A value's keys and types, such as `[{id: number, name: text}]`. Of a list, the first members are looked at.
pub fn shape(json: &RawValue) -> String {
    shape_of_all(&[json], 0)
}

fn shape_of_all(values: &[&RawValue], depth: usize) -> String {
    let (mut kinds, mut items, mut fields) = (BTreeSet::new(), None, None);
    for value in values {
        match ValueKind::of(value) {
            ValueKind::Object | ValueKind::Array if depth == SHAPE_DEPTH => _ = kinds.insert("…".to_owned()),
            ValueKind::Array => items
                .get_or_insert_with(Vec::new)
                .extend(members(value).into_iter().take(SHAPE_MEMBERS).map(|(_, item)| item)),
            ValueKind::Object => {
                let fields: &mut BTreeMap<String, Vec<&RawValue>> = fields.get_or_insert_default();
                for (key, field) in members(value).into_iter().take(SHAPE_MEMBERS) {
                    fields.entry(key.map(plain_text).unwrap_or_default()).or_default().push(field);
                }
            }
            ValueKind::Text => _ = kinds.insert("text".into()),
            ValueKind::Number => _ = kinds.insert("number".into()),
            ValueKind::Constant => _ = kinds.insert(if value.get() == "null" { "null" } else { "boolean" }.into()),
        }
    }
    kinds.extend(items.map(|items| format!("[{}]", shape_of_all(&items, depth + 1))));
    let field = |(key, values): (String, Vec<&RawValue>)| {
        format!("{}: {}", shorten(&key, 40), shape_of_all(&values, depth + 1))
    };
    kinds.extend(fields.map(|fields| format!("{{{}}}", Vec::from_iter(fields.into_iter().map(field)).join(", "))));
    Vec::from_iter(kinds).join(" or ")
}
