//! The error for a text that is none of an enum's variants. It lists them, which strum's own does not.

use strum::VariantArray;

#[derive(Debug, thiserror::Error)]
#[error("{found:?} is not one of: {}", expected.join(", "))]
pub struct UnknownWord {
    found: String,
    expected: Vec<String>,
}

impl UnknownWord {
    pub fn of<T: VariantArray + ToString>(found: &str) -> Self {
        Self {
            found: found.to_owned(),
            expected: T::VARIANTS.iter().map(T::to_string).collect(),
        }
    }
}
