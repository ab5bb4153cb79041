//! `DATABASE_URL` as hosting providers write it, with psql as the control.

use std::process::Command;

use shiponce_tests::{
    process::Ran,
    scratch,
    servers::{Postgres, free_port},
    sql::sql,
};
use tempfile::TempDir;

use crate::prelude::*;

const PASSWORD: &str = "hush-7731";

/// Two authorities. `server` and `old` are `ca`'s, `renewed` is `other`'s, and `self` is its own.
const CERTIFICATES: &str = r#"
    key='-newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2'
    leaf='-addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE'
    for name in ca other; do openssl req -x509 $key -subj /CN=$name -keyout $name.key -out $name.pem; done
    openssl req -x509 $key -subj /CN=localhost -keyout server.key -out server.pem -CA ca.pem -CAkey ca.key $leaf
    openssl req -x509 $key -subj /CN=localhost -keyout renewed.key -out renewed.pem -CA other.pem -CAkey other.key $leaf
    openssl req -x509 $key -subj /CN=by_certificate -keyout client.key -out client.pem -CA ca.pem -CAkey ca.key $leaf
    openssl req -x509 $key -subj /CN=localhost -keyout self.key -out self.pem -addext subjectAltName=DNS:localhost
    openssl req $key -subj /CN=localhost -keyout old.key | openssl x509 -req -CA ca.pem -CAkey ca.key -out old.pem
    openssl pkey -in client.key -aes128 -passout pass:hush-7731 -out locked.key
    printf '%s\n' 'host all postgres all trust' 'local all all trust' 'hostssl all by_certificate all cert' \
        'hostssl all by_password all scram-sha-256' > hba.conf
    mkdir -m 777 sockets; chmod 644 ./*.pem hba.conf
    [ "$(id -u)" != 0 ] || chown nobody server.key renewed.key self.key old.key"#;

#[derive(Clone, Copy)]
enum Expect {
    /// psql connects, and so must we.
    Both,
    /// psql is refused, and so must we be, in these words.
    Neither(&'static str),
    /// Whatever psql does, we refuse, in these words.
    Refusal(&'static str),
    /// psql knows this only from version 16, or not at all.
    Ours,
}
use Expect::{Both, Neither, Ours, Refusal};

/// A server whose users other than `postgres` must use TLS.
struct Hosted {
    postgres: Postgres,
    shop: Shop,
    folder: TempDir,
}

impl Hosted {
    async fn start() -> Self {
        let folder = scratch();
        let mut script = Command::new("sh");
        script
            .args(["-ec", CERTIFICATES])
            .current_dir(folder.path());
        Ran::of(script).await.ok();
        let at = folder.path().display();
        let settings = [
            format!("hba_file={at}/hba.conf"),
            format!("ssl_ca_file={at}/ca.pem"),
            format!("unix_socket_directories={at}/sockets"),
        ];
        let postgres = Postgres::start(&settings.each_ref().map(String::as_str)).await;
        let plain = postgres.url() + "?sslmode=disable";
        let shop = Shop::on(&plain, &from_runner("AMQP_URL")).await;
        shop.sql(&format!("create user by_password superuser password '{PASSWORD}'; create user by_certificate superuser")).await;
        Self {
            postgres,
            shop,
            folder,
        }
    }

    /// Has the server show this certificate from now on.
    async fn present(&self, name: &str) {
        let file = format!("{}/{name}", self.folder.path().display());
        for setting in [
            format!("ssl_cert_file = '{file}.pem'"),
            format!("ssl_key_file = '{file}.key'"),
            "ssl = on".to_owned(),
        ] {
            self.shop.sql(&format!("alter system set {setting}")).await;
        }
        self.shop.sql("select pg_reload_conf()").await;
        self.shop
            .expect(
                "select current_setting('ssl') || current_setting('ssl_key_file')",
                &format!("on{file}.key"),
            )
            .await;
    }

    fn url(&self, pattern: &str) -> String {
        pattern
            .replace("URL", "postgres://by_password:PASSWORD@localhost:PORT/DB")
            .replace("PASSWORD", PASSWORD)
            .replace("PORT", &self.postgres.port.to_string())
            .replace("DB", &self.shop.name)
            .replace("DIR", &self.folder.path().display().to_string())
    }

    /// The system trusts `ca`, as it would a public authority.
    async fn check(&self, cases: &[(&str, Expect)]) {
        for (pattern, expected) in cases {
            let url = self.url(pattern);
            let mut psql = self.shop.program("psql".into());
            psql.args(["-XAtwc", "select 1", &url]);
            let mut ours = self.shop.command(&["outbox", "list"]);
            ours.env("DATABASE_URL", &url).env("RUST_LOG", "debug");
            for command in [&mut psql, &mut ours] {
                command
                    .env("HOME", self.folder.path())
                    .env("SSL_CERT_FILE", self.folder.path().join("ca.pem"));
            }
            let (control, ran) = tokio::join!(Ran::of(psql), Ran::of(ours));
            let (does_psql_connect, refusal) = match *expected {
                Both => (Some(true), None),
                Neither(words) => (Some(false), Some(words)),
                Refusal(words) => (None, Some(words)),
                Ours => (None, None),
            };
            assert!(
                does_psql_connect.is_none_or(|does| does == (control.code == Some(0))),
                "psql, {pattern}: {control:?}"
            );
            let is_right = refusal.map_or(ran.code == Some(0), |words| {
                ran.code == Some(1) && ran.err.contains(words)
            });
            assert!(is_right && !ran.err.contains("7731"), "{pattern}: {ran:?}");
        }
    }
}

#[tokio::test]
async fn a_url_gets_at_least_the_security_that_it_asks_for_or_a_reason() {
    let hosted = Hosted::start().await;
    hosted
        .check(&[
            ("postgres://postgres@localhost:PORT/DB", Both),
            (
                "postgres://postgres@localhost:PORT/DB?sslmode=require",
                Neither("the server has no TLS"),
            ),
            (
                "postgres://postgres@localhost:PORT/DB?ssl=true",
                Neither("the server has no TLS"),
            ),
            (
                "postgresql:///DB?host=DIR/sockets&port=PORT&user=postgres&sslmode=require",
                Both,
            ),
        ])
        .await;

    hosted.present("server").await;
    hosted
        .check(&[
            ("URL", Both),
            ("URL?sslmode=allow", Both),
            ("URL?sslmode=disable", Neither("pg_hba.conf")),
            ("URL?sslmode=require&connect_timeout=10&keepalives=1&options=-c%20work_mem%3D8MB", Both),
            ("URL?sslmode=require&ssl_min_protocol_version=TLSv1.3&sslpassword=PASSWORD", Both),
            ("URL?sslmode=require&pgbouncer=true&supa=PASSWORD", Ours),
            ("URL?sslmode=verify-ca", Neither("give sslrootcert")),
            ("URL?sslmode=", Neither("say which TLS")),
            ("URL?ssl=1", Neither("say which TLS")),
            ("URL?sslmode=disable&ssl=true", Both),
            ("URL?password=a&7731", Neither("percent-encode")),
            ("URL?password=a&7731=b", Neither("password authentication failed")),
            ("URL?sslmode=strict", Neither("must be one of")),
            ("URL?sslmode=require&sslrootcert=DIR/ca.pem", Both),
            ("URL?sslmode=require&sslrootcert=DIR/other.pem", Neither("name the file of the authority")),
            ("URL?sslmode=verify-full&sslrootcert=DIR/other.pem", Neither("name the file of the authority")),
            ("URL?sslmode=verify-full&sslrootcert=DIR/none.pem", Neither("cannot read the file that `sslrootcert` names")),
            ("URL?sslmode=verify-full&sslrootcert=DIR/ca.pem", Both),
            ("URL?sslmode=verify-ca&sslrootcert=DIR/ca.pem&host=127.0.0.1", Both),
            ("URL?sslmode=verify-full&sslrootcert=DIR/ca.pem&host=127.0.0.1", Neither("subjectAltName")),
            ("URL?sslmode=verify-full&sslrootcert=DIR/ca.pem&hostaddr=127.0.0.1", Both),
            ("URL?sslrootcert=system", Ours),
            ("URL?sslrootcert=system&host=127.0.0.1", Refusal("subjectAltName")),
            ("URL?sslrootcert=system&sslmode=require", Refusal("use sslmode=verify-full")),
            ("URL?sslmode=require&channel_binding=require", Refusal("use sslmode=verify-full")),
            ("URL?sslmode=verify-ca&sslrootcert=DIR/ca.pem&sslcrl=DIR/list.crl", Refusal("cannot honour `sslcrl`")),
            ("URL?user=by_certificate&sslcert=DIR/client.pem&sslkey=DIR/client.key", Both),
            ("URL?user=by_certificate&sslcert=DIR/client.pem&sslkey=DIR/locked.key&sslpassword=PASSWORD", Refusal("openssl pkey")),
            ("URL?password=wrong-7731", Neither("password authentication failed")),
            ("postgres://by_password:a#7731@localhost:PORT/DB", Refusal("percent-encode")),
            ("postgres://by_password:7731/a@localhost:PORT/DB", Refusal("percent-encode")),
            ("host=localhost port=PORT user=by_password password=PASSWORD", Refusal("must start with postgres://")),
        ])
        .await;

    hosted.present("self").await;
    hosted
        .check(&[
            ("URL?sslmode=verify-full&sslrootcert=DIR/self.pem", Both),
            (
                "URL?sslmode=verify-full&sslrootcert=DIR/ca.pem",
                Neither("sslrootcert"),
            ),
        ])
        .await;

    hosted.present("old").await;
    hosted
        .check(&[
            ("URL", Both),
            ("URL?sslmode=require", Both),
            ("URL?sslrootcert=DIR/ca.pem", Both),
        ])
        .await;
}

#[tokio::test]
async fn a_renewed_authority_is_read_without_a_restart() {
    let mut hosted = Hosted::start().await;
    hosted.present("server").await;
    let path = |name| hosted.folder.path().join(name);
    let trusted = path("trusted.pem");
    let other = path("other.pem");
    std::fs::copy(path("ca.pem"), &trusted).unwrap();
    hosted.shop.env = vec![(
        "DATABASE_URL",
        hosted.url("URL?sslmode=verify-full&sslrootcert=DIR/trusted.pem"),
    )];
    let shop = &hosted.shop;
    let receiver = shop.receiver().await;
    let _relay = shop.relay().await;

    hosted.present("renewed").await;
    std::fs::copy(other, trusted).unwrap();
    shop.sql(
        "select pg_terminate_backend(pid) from pg_stat_activity where usename = 'by_password'",
    )
    .await;
    shop.register("o").await;
    let webhook = Stripe.webhook(Captured, "o");
    receiver.deliver_until_taken(&webhook).await;
    // Far more than one TLS record, in each direction.
    shop.sql("select shiponce.enqueue('note', n::text, to_jsonb(repeat('x', 100000))) from generate_series(1, 20) n").await;
    assert_eq!(shop.delivered().await.len(), 21);
}

#[tokio::test]
async fn of_several_hosts_the_one_that_can_write_is_found_again_after_a_failover() {
    let mut primary = Postgres::start(&[]).await;
    let mut shop = Shop::on(&primary.url(), &from_runner("AMQP_URL")).await;
    shop.register("before").await;
    shop.register("after").await;
    let standby = Postgres::standby_of(&primary, &[]).await;
    let hosts = [free_port(), standby.port, primary.port].map(|port| format!("127.0.0.1:{port}"));
    let url_of = |hosts: &[String]| {
        format!(
            "postgres://postgres@{}/{}?target_session_attrs=read-write",
            hosts.join(","),
            shop.name
        )
    };
    let all = url_of(&hosts);
    let without_primary = url_of(&hosts[..2]);

    shop.env = vec![("DATABASE_URL", without_primary)];
    shop.cli("status")
        .await
        .fails_saying(&format!("port {}: it is read-only", standby.port));
    shop.env = vec![("DATABASE_URL", all)];
    let receiver = shop.receiver().await;
    assert_eq!(receiver.send(Stripe, Captured, "before").await, "applied");

    primary.crash().await;
    sql(&standby.url(), "select pg_promote()").await;
    let webhook = Stripe.webhook(Captured, "after");
    receiver.deliver_until_taken(&webhook).await;
    shop.database_url = shop
        .database_url
        .replace(&primary.port.to_string(), &standby.port.to_string());
    shop.expect_order("after", "paid: order.paid").await;
}

#[tokio::test]
async fn the_schemas_owner_needs_no_right_on_the_database() {
    let mut shop = Shop::unmigrated(&from_runner("DATABASE_URL"), "").await;
    let owner = format!("{}_owner", shop.name);
    shop.sql(&format!("create user {owner}")).await;
    shop.env = vec![(
        "DATABASE_URL",
        shop.database_url.replace("postgres@", &format!("{owner}@")),
    )];
    let remedy = format!("create schema shiponce authorization {owner}");
    shop.cli("migrate").await.fails_saying(&remedy);
    shop.sql(&remedy).await;
    for _ in 0..2 {
        shop.cli("migrate").await.ok();
    }
}

#[tokio::test]
async fn no_error_about_the_brokers_url_shows_its_password() {
    let mut shop = Shop::open().await;
    for password in ["a#7731", "12/7731", "12?7731", "a 7731"] {
        shop.amqp_url = format!("amqp://user:{password}@127.0.0.1:1");
        let ran = shop.cli("queues list").await;
        ran.fails_saying("percent-encode");
        assert!(!ran.err.contains("7731"), "{ran:?}");
    }
}
