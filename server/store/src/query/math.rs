//! Mathematics and percentiles. SQLite has them only if it is built with flags, which `cargo install` does not pass on.

use rusqlite::functions::{Aggregate, Context, FunctionFlags, WindowAggregate};
use rusqlite::types::{Value, ValueRef};
use rusqlite::{Connection, Error, Result};

type Formula = fn(f64, f64) -> f64;

/// Each with its number of arguments.
const FORMULAS: [(&str, i32, Formula); 13] = [
    ("ceil", 1, |x, _| x.ceil()),
    ("ceiling", 1, |x, _| x.ceil()),
    ("floor", 1, |x, _| x.floor()),
    ("trunc", 1, |x, _| x.trunc()),
    ("exp", 1, |x, _| x.exp()),
    ("ln", 1, |x, _| x.ln()),
    ("log", 1, |x, _| x.log10()),
    ("log10", 1, |x, _| x.log10()),
    ("sqrt", 1, |x, _| x.sqrt()),
    ("log", 2, |base, x| x.log(base)),
    ("mod", 2, |x, y| x % y),
    ("pow", 2, f64::powf),
    ("power", 2, f64::powf),
];

pub(super) fn add(connection: &Connection, flags: FunctionFlags) -> Result<()> {
    for (name, count, formula) in FORMULAS {
        connection.create_scalar_function(name, count, flags, move |call| {
            let (x, y) = (call.get::<Option<f64>>(0)?, call.get::<Option<f64>>(call.len() - 1)?);
            Ok(match (name, call.get_raw(0), call.get_raw(call.len() - 1)) {
                // A real number would lose the last digits of a large one.
                ("ceil" | "ceiling" | "floor" | "trunc", ValueRef::Integer(whole), _) => whole.into(),
                ("mod", ValueRef::Integer(x), ValueRef::Integer(y)) => x.checked_rem(y).into(),
                _ => Value::from(x.zip(y).map(|(x, y)| formula(x, y)).filter(|result| result.is_finite())),
            })
        })?;
    }
    [("median", 1, true), ("percentile_cont", 2, true), ("percentile_disc", 2, false)].into_iter().try_for_each(
        |(name, count, interpolates)| {
            connection.create_window_function(name, count, flags, Percentile { interpolates })
        },
    )
}

struct Percentile {
    interpolates: bool,
}

struct Sample {
    share: f64,
    values: Vec<f64>,
}

impl Aggregate<Sample, Option<f64>> for Percentile {
    fn init(&self, call: &mut Context) -> Result<Sample> {
        match if call.len() > 1 { call.get(1)? } else { 0.5 } {
            share @ 0.0..=1.0 => Ok(Sample { share, values: Vec::new() }),
            _ => Err(Error::UserFunctionError("A percentile is between 0 and 1".into())),
        }
    }

    fn step(&self, call: &mut Context, sample: &mut Sample) -> Result<()> {
        call.get::<Option<f64>>(0).map(|value| sample.values.extend(value))
    }

    fn finalize(&self, _: &mut Context, mut sample: Option<Sample>) -> Result<Option<f64>> {
        self.value(sample.as_mut())
    }
}

impl WindowAggregate<Sample, Option<f64>> for Percentile {
    fn value(&self, sample: Option<&mut Sample>) -> Result<Option<f64>> {
        let Some(Sample { share, values }) = sample.filter(|sample| !sample.values.is_empty()) else { return Ok(None) };
        values.sort_by(f64::total_cmp);
        let count = values.len() as f64;
        let place = if self.interpolates { *share * (count - 1.0) } else { (*share * count).ceil().max(1.0) - 1.0 };
        let [below, above] = [place.floor(), place.ceil()].map(|place| values[place as usize]);
        Ok(Some(below + (above - below) * place.fract()))
    }

    fn inverse(&self, call: &mut Context, sample: &mut Sample) -> Result<()> {
        let leaving = call.get::<Option<f64>>(0)?;
        if let Some(place) = sample.values.iter().position(|value| Some(*value) == leaving) {
            sample.values.remove(place);
        }
        Ok(())
    }
}
