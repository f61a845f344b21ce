//! Picks parts out of TOML tables.

use toml::{Table, Value};

pub(super) fn tables_in<'a>(
    table: &'a Table,
    name: &str,
) -> impl Iterator<Item = (&'a String, &'a Table)> + use<'a> {
    let entries = table
        .get(name)
        .and_then(Value::as_table)
        .into_iter()
        .flatten();
    entries.filter_map(|(name, entry)| Some((name, entry.as_table()?)))
}

pub(super) fn only(table: &Table, keys: &[&str]) -> Table {
    table
        .clone()
        .into_iter()
        .filter(|(key, _)| keys.contains(&key.as_str()))
        .collect()
}
