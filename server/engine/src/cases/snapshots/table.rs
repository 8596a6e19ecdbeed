//! A value as rows and columns: a list of objects has their keys as its columns, and anything else has one.

use model::snapshot::{Cell, Table, TableRow, ValueKind, members, plain_text};
use model::text::shorten;
use serde_json::value::RawValue;

use super::row;

const ROWS: usize = 50;
const COLUMNS: usize = 24;

pub(super) fn page(value: &RawValue, skip: usize) -> Table {
    let is_single = !ValueKind::of(value).has_members();
    let all = if is_single { vec![(None, value)] } else { members(value) };
    let shown = || all.iter().enumerate().skip(skip).take(ROWS);
    let has_fields = shown().all(|(_, (_, member))| ValueKind::of(member) == ValueKind::Object);
    let mut table = Table { total_rows: all.len(), ..Table::default() };
    let mut keys = Vec::new();
    for (index, (key, member)) in shown() {
        let (mut cells, path) = (Vec::new(), Vec::from_iter((!is_single).then_some(index)));
        let fields = if has_fields { members(member) } else { vec![(None, *member)] };
        for (position, (field, value)) in fields.into_iter().enumerate() {
            let name = field.map_or("Value".into(), plain_text);
            let column = keys.iter().position(|key| *key == name).unwrap_or(keys.len());
            if column == COLUMNS {
                table.has_more_columns = true;
                continue;
            }
            keys.extend((column == keys.len()).then_some(name));
            cells.resize(cells.len().max(column + 1), None);
            cells[column] = Some(Cell {
                path: path.iter().copied().chain(has_fields.then_some(position)).collect(),
                value: row(String::new(), value),
            });
        }
        let label = key.map_or_else(|| index.to_string(), |key| shorten(&plain_text(key), 200).into_owned());
        table.rows.push(TableRow { label, cells });
    }
    table.rows.iter_mut().for_each(|row| row.cells.resize(keys.len(), None));
    Table { columns: keys.iter().map(|key| shorten(key, 60).into_owned()).collect(), ..table }
}
