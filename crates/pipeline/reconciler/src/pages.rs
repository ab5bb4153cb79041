//! Handing each page of a gateway's list to an inquiry.

use async_trait::async_trait;
use shiponce_gateways::api::{ApiError, ListItem, PageHandler};

use crate::{findings::Findings, inquiry::Inquiry};

/// Where reads are allotted by the payment, one inquiry may spend this many on pages that hold none.
const MAX_UNEARNED_PAGES: u64 = 1000;

pub(crate) struct Pages<'i, 'a, Progress> {
    pub inquiry: &'i mut Inquiry<'a>,
    progress: Progress,
    count: u64,
}

impl<'i, 'a, Progress> Pages<'i, 'a, Progress> {
    pub fn new(inquiry: &'i mut Inquiry<'a>, progress: Progress) -> Self {
        Self {
            inquiry,
            progress,
            count: 0,
        }
    }
}

#[async_trait(?Send)]
impl<Progress: Fn(&Findings)> PageHandler for Pages<'_, '_, Progress> {
    async fn handle(&mut self, page: Vec<ListItem>) -> Result<(), ApiError> {
        self.inquiry.handle_page(page).await?;
        (self.progress)(&self.inquiry.findings);
        self.count += 1;
        let has_allowance = self.inquiry.account.spec.monthly_allowance.is_some();
        if has_allowance && self.count > MAX_UNEARNED_PAGES + self.inquiry.findings.looked_at / 2 {
            return Err(ApiError::EndlessList);
        }
        Ok(())
    }
}
