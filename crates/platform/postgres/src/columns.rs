//! Between Rust's values and the text and arrays that a query takes and returns.

use std::str::FromStr;

use shiponce_domain::OrderKey;

/// One field of every row, as an array parameter. A query puts the rows together again with `unnest`.
pub fn column<'a, Row, T>(rows: &'a [Row], cell: impl Fn(&'a Row) -> T) -> Vec<T> {
    rows.iter().map(cell).collect()
}

/// A list of states or ids as a `text[]` parameter.
pub fn spelled<T: ToString>(values: impl IntoIterator<Item = T>) -> Vec<String> {
    values.into_iter().map(|value| value.to_string()).collect()
}

pub fn parse_optional<T: FromStr>(text: Option<String>) -> Result<Option<T>, T::Err> {
    text.map(|text| text.parse()).transpose()
}

pub fn parse_each<T: FromStr>(texts: &[String]) -> Result<Vec<T>, T::Err> {
    texts.iter().map(|text| text.parse()).collect()
}

pub fn order_key(tenant: String, reference: String) -> crate::Result<OrderKey> {
    Ok(OrderKey {
        tenant: tenant.try_into()?,
        reference: reference.try_into()?,
    })
}
