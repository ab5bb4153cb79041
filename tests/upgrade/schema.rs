//! What `migrate` must leave alone. The catalogue is read as a set of lines before and after.

use std::collections::BTreeSet;

use crate::site::{Site, Version};

type Lines = BTreeSet<String>;

async fn lines(site: &Site, query: &str) -> Lines {
    let rows = site.shop.sql(query).await;
    assert!(!rows.is_empty(), "{query}");
    rows.lines().map(str::to_owned).collect()
}

/// What the roles of `roles.sql` and the shop's own `clerk` may do.
pub async fn grants(site: &Site) -> Lines {
    let query = "
        with objects (name, acl) as (
            select nspname::text, nspacl from pg_namespace where nspname = 'shiponce'
            union all select relname, relacl from pg_class
            union all select attrelid::regclass || '.' || attname, attacl from pg_attribute
            union all select proname || '()', proacl from pg_proc
            union all select 'default ' || defaclobjtype::text, defaclacl from pg_default_acl
        )
        select grantee::regrole, privilege_type, name from objects, aclexplode(acl)
        where grantee::regrole::text ~ '^(shiponce_|clerk$)'";
    lines(site, query).await
}

async fn functions(site: &Site) -> Lines {
    let query = "select oid::regprocedure, md5(pg_get_functiondef(oid)) from pg_proc
        where pronamespace = 'shiponce'::regnamespace";
    lines(site, query).await
}

pub async fn assert_grants_kept(site: &Site, before: &Lines) {
    let after = grants(site).await;
    let lost: Vec<&String> = before.difference(&after).collect();
    assert!(lost.is_empty(), "migrate lost these grants: {lost:#?}");
}

/// In a rolling upgrade, an old replica that restarts may run its `migrate` after the new one.
pub async fn migrating_again_changes_nothing(site: &Site) {
    let read = async || &functions(site).await | &grants(site).await;
    let before = read().await;
    for version in [Version::Old, Version::New] {
        site.migrate(version).await;
        let after = read().await;
        let changed = &before ^ &after;
        assert!(
            changed.is_empty(),
            "{version:?} migrate changed {changed:#?}"
        );
    }
}
