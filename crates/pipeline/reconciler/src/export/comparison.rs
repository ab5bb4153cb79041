//! What the operator has asked to be done with a file.

use shiponce_domain::Time;
use shiponce_postgres::audit::Actor;

use crate::recorder::Recorder;

pub struct Comparison<'a> {
    pub recorder: &'a Recorder<'a>,
    /// With an applier, the captures that were never seen are recorded.
    pub applier: Option<Applier>,
    /// These take the place of the first and the last of the file's days.
    pub since: Option<Time>,
    pub until: Option<Time>,
}

pub struct Applier {
    pub actor: Actor,
    /// The operator says that every row of a file with no status is a capture.
    pub is_all_captured: bool,
}
