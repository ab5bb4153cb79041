//! sqlx keeps every checked query prepared on its connection, which fails behind a pooler. This
//! wrapper takes that choice from it.

use sqlx::{
    Execute, Postgres, SqlStr,
    error::BoxDynError,
    postgres::{PgArguments, PgStatement},
};

pub(super) struct Statement<Query> {
    pub query: Query,
    pub is_kept: bool,
}

impl<'q, Query: Execute<'q, Postgres>> Execute<'q, Postgres> for Statement<Query> {
    fn sql(self) -> SqlStr {
        self.query.sql()
    }

    fn statement(&self) -> Option<&PgStatement> {
        self.query.statement()
    }

    fn take_arguments(&mut self) -> Result<Option<PgArguments>, BoxDynError> {
        self.query.take_arguments()
    }

    fn persistent(&self) -> bool {
        self.is_kept
    }
}
