//! What sqlx needs in order to run a query on a [`Tx`], the [`Database`] or a [`Prepared`].
//!
//! Each hands the query to its own `run`, so no query escapes the deadlines.

use futures_util::{
    FutureExt, StreamExt, TryFutureExt,
    future::BoxFuture,
    stream::{self, BoxStream},
};
use sqlx::{
    Describe, Either, Execute, Executor, Postgres, SqlStr,
    postgres::{PgRow, PgStatement, PgTypeInfo},
};

use super::{Prepared, Step, Tx};
use crate::Database;

/// Lets sqlx's checked queries run on a type that has a `run` method.
macro_rules! executor {
    ($target:ty) => {
        impl<'c> Executor<'c> for $target {
            type Database = Postgres;

            fn fetch_many<'e, 'q: 'e, E>(self, query: E) -> BoxStream<'e, sqlx::Result<Step>>
            where
                'c: 'e,
                E: 'q + Execute<'q, Postgres>,
            {
                self.run(query)
                    .map_ok(|steps| stream::iter(steps).map(Ok))
                    .try_flatten_stream()
                    .boxed()
            }

            fn fetch_optional<'e, 'q: 'e, E>(
                self,
                query: E,
            ) -> BoxFuture<'e, sqlx::Result<Option<PgRow>>>
            where
                'c: 'e,
                E: 'q + Execute<'q, Postgres>,
            {
                self.run(query)
                    .map_ok(|steps| steps.into_iter().find_map(Either::right))
                    .boxed()
            }

            fn prepare_with<'e>(
                self,
                _: SqlStr,
                _: &'e [PgTypeInfo],
            ) -> BoxFuture<'e, sqlx::Result<PgStatement>>
            where
                'c: 'e,
            {
                async { Err(never_prepared()) }.boxed()
            }

            fn describe<'e>(self, _: SqlStr) -> BoxFuture<'e, sqlx::Result<Describe<Postgres>>>
            where
                'c: 'e,
            {
                async { Err(never_prepared()) }.boxed()
            }
        }
    };
}

executor!(&'c mut Tx);
executor!(&'c Database);
executor!(Prepared<'c>);

fn never_prepared() -> sqlx::Error {
    sqlx::Error::InvalidArgument("only `Prepared` knows whether a statement may be prepared".into())
}
