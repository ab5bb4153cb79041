//! Gathering what was fetched of one payment into the JSON object that its receipt keeps.

use shiponce_domain::Time;

use crate::json::Object;

/// The members of that object. Each holds the gateway's own objects as they came.
#[derive(Default)]
pub(crate) struct Evidence(Vec<String>);

impl Evidence {
    /// Evidence that was finished, so that more can be added.
    pub fn reopen(finished: &str) -> Self {
        let members = finished
            .strip_prefix('{')
            .and_then(|rest| rest.strip_suffix('}'));
        Self(
            members
                .filter(|text| !text.is_empty())
                .map(str::to_owned)
                .into_iter()
                .collect(),
        )
    }

    pub fn with(mut self, name: &str, json: &str) -> Self {
        self.0.push(format!("\"{name}\":{json}"));
        self
    }

    pub fn with_list<T: AsRef<str>>(self, name: &str, items: impl IntoIterator<Item = T>) -> Self {
        let items: Vec<T> = items.into_iter().collect();
        let items: Vec<&str> = items.iter().map(T::as_ref).collect();
        self.with(name, &format!("[{}]", items.join(",")))
    }

    /// Adds the disputes and the time, which tells whether a verdict is later than one that a webhook brought.
    pub fn with_disputes<T: AsRef<str>>(
        self,
        disputes: impl IntoIterator<Item = T>,
        now: Time,
    ) -> Self {
        let disputes: Vec<T> = disputes.into_iter().collect();
        if disputes.is_empty() {
            return self;
        }
        let now = now.timestamp().to_string();
        self.with_list("disputes", disputes)
            .with("fetched_at", &now)
    }

    pub fn finish(self) -> String {
        format!("{{{}}}", self.0.join(","))
    }
}

/// Whether any of the evidence holds a refund or a dispute.
pub fn takes_money_back(evidence: &[String]) -> bool {
    evidence.iter().any(|one| {
        let one = Object::parse(one).unwrap_or_default();
        one.has_items("refunds") || one.has_items("disputes")
    })
}
