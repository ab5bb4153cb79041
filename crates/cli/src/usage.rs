//! Errors in the command line, without the arguments that may be secrets.

use clap::{
    Error,
    error::{ContextKind, ContextValue, ErrorKind},
};
use shiponce_operations::redact;

/// clap repeats what it refuses, and that may be a URL with its password or an endpoint's JSON.
pub fn redacted(mut error: Error) -> Error {
    let typed = match error.kind() {
        ErrorKind::UnknownArgument => ContextKind::InvalidArg,
        ErrorKind::InvalidSubcommand => ContextKind::InvalidSubcommand,
        _ => ContextKind::InvalidValue,
    };
    if matches!(error.get(typed), Some(ContextValue::String(text)) if !redact::is_name(text)) {
        error.insert(typed, ContextValue::String(redact::NOT_SHOWN.to_owned()));
        // Its tips repeat the argument too.
        error.remove(ContextKind::Suggested);
    }
    error
}
