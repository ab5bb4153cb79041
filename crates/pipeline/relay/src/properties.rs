//! A message's AMQP properties and headers.

use lapin::{
    BasicProperties,
    types::{AMQPValue, FieldTable, ShortString},
};
use serde_json::{Map, Value};
use shiponce_broker::{PERSISTENT, TRACEPARENT, Topology};

use crate::outbox::Row;

const MAX_SHORT_STRING_BYTES: usize = 255;
/// For a consistent-hash exchange.
const PARTITION_KEY: &str = "partitionkey";

pub(crate) fn of(
    row: &Row,
    topology: &Topology,
    traceparent: Option<String>,
) -> lapin::Result<BasicProperties> {
    let mut properties = BasicProperties::default()
        .with_message_id(short(row.message_id())?)
        .with_delivery_mode(PERSISTENT);
    let mut partition_key = row.ordering_key.as_deref();
    match row.options().filter(|options| options.exchange.is_some()) {
        None => {
            properties = properties
                .with_type(short(row.event_type())?)
                .with_content_type(short(&topology.content_type)?);
        }
        Some(given) => {
            type With = fn(BasicProperties, ShortString) -> BasicProperties;
            let texts: [(&Option<String>, With); 6] = [
                (&given.content_type, BasicProperties::with_content_type),
                (
                    &given.content_encoding,
                    BasicProperties::with_content_encoding,
                ),
                (&given.correlation_id, BasicProperties::with_correlation_id),
                (&given.reply_to, BasicProperties::with_reply_to),
                (&given.kind, BasicProperties::with_type),
                (&given.expiration, BasicProperties::with_expiration),
            ];
            for (text, with) in texts {
                if let Some(text) = text {
                    properties = with(properties, short(text)?);
                }
            }
            if let Some(priority) = given.priority {
                properties = properties.with_priority(priority);
            }
            partition_key = partition_key.and_then(|key| key.strip_prefix("app:"));
        }
    }

    let mut headers = row.options().map_or_else(
        || Ok(FieldTable::default()),
        |options| table(&options.headers),
    )?;
    for (name, value) in [
        (TRACEPARENT, traceparent.as_deref()),
        (PARTITION_KEY, partition_key),
    ] {
        if let Some(value) = value
            && !headers.contains_key(name)
        {
            headers.insert(name.into(), AMQPValue::LongString(value.into()));
        }
    }
    Ok(if headers.inner().is_empty() {
        properties
    } else {
        properties.with_headers(headers)
    })
}

fn table(object: &Map<String, Value>) -> lapin::Result<FieldTable> {
    let mut table = FieldTable::default();
    for (name, value) in object {
        table.insert(short(name)?, field(value)?);
    }
    Ok(table)
}

fn field(value: &Value) -> lapin::Result<AMQPValue> {
    Ok(match value {
        Value::Null => AMQPValue::Void,
        Value::Bool(value) => AMQPValue::Boolean(*value),
        // Clients disagree on whether the 64-bit type has a sign, so it is used only where it is needed.
        Value::Number(number) => match number.as_i64() {
            Some(whole) => {
                i32::try_from(whole).map_or(AMQPValue::LongLongInt(whole), AMQPValue::LongInt)
            }
            None => AMQPValue::Double(number.as_f64().unwrap_or_default()),
        },
        Value::String(text) => AMQPValue::LongString(text.as_str().into()),
        Value::Array(items) => AMQPValue::FieldArray(
            items
                .iter()
                .map(field)
                .collect::<lapin::Result<Vec<_>>>()?
                .into(),
        ),
        Value::Object(object) => AMQPValue::FieldTable(table(object)?),
    })
}

pub(crate) fn short(text: &str) -> lapin::Result<ShortString> {
    ShortString::try_new(text).map_err(|error| std::io::Error::other(error).into())
}

/// Why AMQP cannot carry this row at all. shiponce writes no such row, but a hand may have.
pub(crate) fn unfit(row: &Row, topology: &Topology) -> Option<String> {
    let texts = [
        row.message_id(),
        row.routing_key(),
        row.traceparent.as_deref().unwrap_or_default(),
    ];
    if texts.iter().any(|text| text.len() > MAX_SHORT_STRING_BYTES) {
        return Some(format!(
            "its id, routing key or traceparent is over {MAX_SHORT_STRING_BYTES} bytes"
        ));
    }
    let error = match &row.options {
        Ok(None) => return None,
        Ok(Some(_)) => of(row, topology, None).err()?.to_string(),
        Err(error) => error.clone(),
    };
    Some(format!("its headers or properties are not valid: {error}"))
}
