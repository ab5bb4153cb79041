//! Enrols a student in a course when an order is paid, and takes them out when it is revoked.
//!
//! Register orders with metadata such as `{"user": "asha", "course": "rust-101"}`, set DATABASE_URL
//! and AMQP_URL, and run `cargo run -p shiponce-inbox --example enrol`. QUEUE names another queue.

use std::env;

use shiponce_inbox::{Consumer, Event, Failure, Message, Refund, sqlx};

/// The primary key is the second defence: even two different orders enrol a student once.
const SCHEMA: &str = "create table if not exists enrolments (
    user_id text not null, course_id text not null, reference text not null, primary key (user_id, course_id))";

async fn enrol(tx: &mut sqlx::PgConnection, message: &Message) -> Result<(), Failure> {
    let order = match message.event()? {
        Event::OrderPaid(order) | Event::OrderRestored(order) => order,
        Event::OrderRefunded(Refund { order, .. }) | Event::OrderCancelled(order) => {
            let delete = sqlx::query("delete from enrolments where reference = $1");
            delete.bind(&order.reference).execute(tx).await?;
            return Ok(());
        }
        _ => return Ok(()),
    };
    let (Some(user), Some(course)) = (
        order.metadata["user"].as_str(),
        order.metadata["course"].as_str(),
    ) else {
        return Err(Failure::poison(
            "the order's metadata names no user and course",
        ));
    };
    let insert = sqlx::query("insert into enrolments values ($1, $2, $3) on conflict do nothing");
    insert
        .bind(user)
        .bind(course)
        .bind(&order.reference)
        .execute(tx)
        .await?;
    tracing::info!(user, course, "enrolling");
    Ok(())
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    tracing_subscriber::fmt().init();
    let pool = sqlx::PgPool::connect(&env::var("DATABASE_URL")?).await?;
    sqlx::query(SCHEMA).execute(&pool).await?;
    let queue = env::var("QUEUE").unwrap_or_else(|_| "shiponce.fulfilment".to_owned());
    let consumer = Consumer::new("enrolment", pool, &env::var("AMQP_URL")?, &queue)?;
    consumer
        .acknowledging()
        .run(async { _ = tokio::signal::ctrl_c().await }, enrol)
        .await;
    Ok(())
}
