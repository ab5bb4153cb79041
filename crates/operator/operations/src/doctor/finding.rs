//! What one check found, and what to do about it.

use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[derive(strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Level {
    Ok,
    Warn,
    Fail,
}

#[derive(Debug, Serialize)]
pub struct Finding {
    pub check: &'static str,
    pub level: Level,
    pub finding: String,
    /// Absent where all is well.
    pub remedy: Option<String>,
}

impl Finding {
    pub fn ok(check: &'static str, finding: impl Into<String>) -> Self {
        Self {
            check,
            level: Level::Ok,
            finding: finding.into(),
            remedy: None,
        }
    }

    pub fn warn(check: &'static str, finding: impl Into<String>, remedy: &str) -> Self {
        Self {
            level: Level::Warn,
            remedy: Some(remedy.to_owned()),
            ..Self::ok(check, finding)
        }
    }

    pub fn fail(check: &'static str, finding: impl Into<String>, remedy: &str) -> Self {
        Self {
            level: Level::Fail,
            ..Self::warn(check, finding, remedy)
        }
    }
}
