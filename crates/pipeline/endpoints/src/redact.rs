//! Keeping secrets out of errors.
//!
//! A secret can be typed anywhere, so an error says where a mistake is and never quotes a value. It does
//! repeat the name of a key, a variable or a flag, if that reads as plain words.

/// Stands in for a text that is not repeated.
pub const NOT_SHOWN: &str = "(not shown)";
/// The problem with a setting for which [`holds_secret`] is true.
pub const MISPLACED_SECRET: &str = "looks like a secret, and this setting is shown in logs and \
                                    lists; move it to `secrets` or `api.secret`";

/// How the gateways that mark their secrets begin them.
const SECRET_PREFIXES: [&str; 6] = [
    "whsec_", "sk_live_", "sk_test_", "rk_live_", "rk_test_", "cfsk_",
];
/// The beginnings of serde's messages that go on to quote the input.
const QUOTING_MESSAGES: [&str; 4] = [
    "invalid type",
    "invalid value",
    "unknown variant",
    "unknown field",
];
const MAX_WORD_LETTERS: usize = 13;
const MAX_WORD_DIGITS: usize = 2;

/// Whether a word of the text begins as a gateway's secret does.
pub fn holds_secret(text: &str) -> bool {
    text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
        .any(|word| SECRET_PREFIXES.iter().any(|start| word.starts_with(start)))
}

/// Whether the text reads as plain words, such as `STRIPE_SECRET_2` or `/run/secrets/payu`. A generated
/// secret does not: it is long, or mixes cases or letters and digits.
pub fn is_name(text: &str) -> bool {
    let is_word = |word: &str| {
        let is_all = |class: fn(&u8) -> bool| word.as_bytes().iter().all(class);
        let is_of_one_case = is_all(u8::is_ascii_lowercase) || is_all(u8::is_ascii_uppercase);
        (is_of_one_case && word.len() <= MAX_WORD_LETTERS)
            || (is_all(u8::is_ascii_digit) && word.len() <= MAX_WORD_DIGITS)
    };
    text.split(['_', '-', '.', '/']).all(is_word) && !holds_secret(text)
}

/// The text if it [is a name](is_name), and otherwise [`NOT_SHOWN`].
pub fn name(text: &str) -> &str {
    if is_name(text) { text } else { NOT_SHOWN }
}

/// A deserialiser's message, without the input that it quotes.
pub fn parse_error(error: impl ToString) -> String {
    let message = error.to_string();
    let mut kinds = QUOTING_MESSAGES.into_iter();
    let Some(kind) = kinds.find(|kind| message.starts_with(kind)) else {
        return message;
    };
    // The input comes first, so it cannot hold the last of these.
    let Some((found, expected)) = message.rsplit_once(", expected ") else {
        return kind.to_owned();
    };
    let key = found
        .strip_prefix("unknown field `")
        .and_then(|rest| rest.strip_suffix('`'));
    match key {
        Some(key) if is_name(key) => message,
        Some(_) | None => format!("{kind}, expected {expected}"),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};
    use shiponce_gateways::EndpointSettings;

    use super::*;

    #[test]
    fn plain_words_are_names_and_generated_secrets_are_not() {
        for text in ["PAYU_SALT_2", "/run/secrets/payu", "--dry-run", "task_test"] {
            assert_eq!(name(text), text);
        }
        for text in [
            "whsec_key",
            "eCwWELxi",
            "3f9a0c1d",
            "73920184",
            "correcthorsebattery",
            "amqp://guest:guest@host",
        ] {
            assert_eq!(name(text), NOT_SHOWN);
        }
    }

    #[test]
    fn a_prefix_marks_a_secret_only_at_the_start_of_a_word() {
        assert!(holds_secret("Bearer sk_live_1"));
        assert!(!holds_secret("task_live_orders"));
    }

    #[test]
    fn a_message_keeps_what_was_expected_and_loses_what_was_found() {
        let message = |table: Value| {
            parse_error(serde_json::from_value::<EndpointSettings>(table).unwrap_err())
        };
        let secret = "Hu5h`, expected Hu5h";
        assert_eq!(
            message(json!({ "livemode": secret })),
            "invalid type, expected a boolean"
        );
        assert_eq!(
            message(json!({ "tolerance_seconds": 73_920_184_556_u64 })),
            "invalid value, expected u32"
        );
        assert!(message(json!({ "mode": secret })).starts_with("unknown variant, expected one of"));
        assert!(message(json!({ secret: 1 })).starts_with("unknown field, expected one of"));
        assert!(message(json!({ "secrt": 1 })).starts_with("unknown field `secrt`, expected"));
    }
}
