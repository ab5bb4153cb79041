//! An endpoint for those who read from its gateway, and verify no webhook.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result};
use shiponce_gateways::{Endpoint, EndpointSettings};
use shiponce_reconciler::Access;

use super::secrets;

pub struct Reader {
    pub endpoint: Arc<Endpoint>,
    /// As it is written, with no secret looked up.
    pub table: EndpointSettings,
    /// Absent for a stored endpoint, of which nothing is looked up.
    pub(super) settings_path: Option<PathBuf>,
}

impl Reader {
    pub fn of_stored(table: EndpointSettings) -> Result<Self> {
        Ok(Self {
            endpoint: Arc::new(Endpoint::new(table.clone().blinded())?),
            table,
            settings_path: None,
        })
    }

    /// Looks up the API's keys. Absent if the endpoint has no `api`.
    pub fn access(&self) -> Result<Option<Access>> {
        let Some(path) = &self.settings_path else {
            return Ok(Access::new(&self.table, self.endpoint.kind)?);
        };
        let folder = path.parent().unwrap_or(Path::new(""));
        let mut table = self.table.clone();
        let kind = self.endpoint.kind;
        let access =
            secrets::look_up_api(&mut table, folder).and_then(|()| Ok(Access::new(&table, kind)?));
        access.with_context(|| format!("{}, endpoint {}", path.display(), self.endpoint))
    }
}
