//! The shop under upgrade. Either binary runs in it, under the roles of the release's `roles.sql`,
//! which is run once. Each version logs in under its own name, so the database can tell them apart.

use std::{path::PathBuf, process::Command};

use shiponce_tests::{
    built, from_runner,
    gateway::Gateway,
    process::{Process, Ran},
    shop::{ANY_PORT, Shop},
    sql::{self, Session},
};
use url::Url;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Version {
    Old,
    New,
}

#[derive(Clone, Copy)]
pub enum Role {
    Owner,
    Service,
    Relay,
}

pub struct Site {
    pub shop: Shop,
}

pub struct Receiver {
    pub version: Version,
    pub address: String,
    _process: Process,
}

/// A file of the release, as `build-release` left it.
fn released(name: &str) -> PathBuf {
    PathBuf::from(from_runner("TEST_RELEASE")).join(name)
}

/// The name of a gateway's second endpoint, whose payments are the old handler's.
pub fn shadow_endpoint(gateway: Gateway) -> String {
    format!("{}-shadow", gateway.name())
}

impl Site {
    /// Installs the old version.
    pub async fn install() -> Self {
        let shop = Shop::unmigrated(&from_runner("DATABASE_URL"), &from_runner("AMQP_URL")).await;
        let mut endpoints = String::new();
        for gateway in Gateway::ALL {
            let shadow = format!("name = '{}'\nmode = 'shadow'", shadow_endpoint(gateway));
            endpoints += &gateway.endpoint("");
            endpoints += &gateway.endpoint(&shadow);
        }
        shop.configure(&endpoints, &["#"]);
        shop.sql(&format!(
            "create role owner login createrole; grant create on database {} to owner",
            shop.name
        ))
        .await;

        let site = Self { shop };
        site.migrate(Version::Old).await;
        let roles = std::fs::read_to_string(released("roles.sql")).unwrap();
        sql::sql(&site.url_for("owner"), &roles).await;
        let logins = "
            create role old_service login in role shiponce_service;
            create role new_service login in role shiponce_service;
            create role old_relay login in role shiponce_relay;
            create role new_relay login in role shiponce_relay;
            create role shop login in role shiponce_shop;
            -- A grant of the shop's own, which is lost if a function is dropped and made again.
            create role clerk;
            set search_path = shiponce;
            grant execute on function register_order, amend_order, link_order, cancel_order,
                mark_paid, import_order, enqueue to clerk";
        site.shop.sql(logins).await;
        site
    }

    fn url_for(&self, login: &str) -> String {
        let mut url = Url::parse(&self.shop.database_url).unwrap();
        url.set_username(login).unwrap();
        url.into()
    }

    fn command(&self, version: Version, role: Role, arguments: &[&str]) -> Command {
        let binary = match version {
            Version::Old => released("shiponce"),
            Version::New => built("shiponce"),
        };
        let login = match (role, version) {
            (Role::Owner, _) => "owner",
            (Role::Service, Version::Old) => "old_service",
            (Role::Service, Version::New) => "new_service",
            (Role::Relay, Version::Old) => "old_relay",
            (Role::Relay, Version::New) => "new_relay",
        };
        let mut command = self.shop.program(binary);
        command.env("DATABASE_URL", self.url_for(login));
        command.args(arguments);
        command
    }

    /// Runs a command that must succeed, and returns what it printed.
    pub async fn run(&self, version: Version, role: Role, arguments: &[&str]) -> String {
        Ran::of(self.command(version, role, arguments)).await.ok()
    }

    pub async fn migrate(&self, version: Version) {
        self.run(version, Role::Owner, &["migrate"]).await;
    }

    pub async fn receiver(&self, version: Version) -> Receiver {
        let arguments = ["receiver", "--listen", ANY_PORT, "--ops-listen", ANY_PORT];
        let process = Process::spawn(self.command(version, Role::Service, &arguments));
        process.says("connected to the database").await;
        Receiver {
            version,
            address: process.address("receiver").await,
            _process: process,
        }
    }

    pub async fn relay(&self, version: Version) -> Process {
        let arguments = ["relay", "--ops-listen", ANY_PORT];
        let process = Process::spawn(self.command(version, Role::Relay, &arguments));
        process.says("connected to the broker").await;
        process
    }

    /// A connection of the shop's own program.
    pub async fn shop_session(&self) -> Session {
        Session::open(&self.url_for("shop")).await.unwrap()
    }

    pub async fn owner_session(&self) -> Session {
        Session::open(&self.url_for("owner")).await.unwrap()
    }

    /// Waits until the receivers have no work in hand and every message is published.
    pub async fn wait_until_published(&self) {
        let work = "select (select count(*) from shiponce.wakeups),
            (select count(*) from shiponce.orders_to_judge),
            (select count(*) from shiponce.fulfilment_outbox where state <> 'published')";
        self.shop.expect(work, "0|0|0").await;
    }
}
