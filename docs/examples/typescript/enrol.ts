// Enrols a student in a course for as long as the order stands, with amqplib.
//
//     npm install && npx tsc
//     DATABASE_URL=... AMQP_URL=... node build/enrol.js
//
// Run it under a supervisor: it exits when Postgres or the broker goes away, and loses nothing.

import { connect } from "amqplib";
import pg from "pg";

interface Message {
  id: string;
  type: string;
  data: { reference: string; metadata: { user: string; course: string } };
}

const queue = process.env.QUEUE ?? "shiponce.fulfilment";
const database = new pg.Client({ connectionString: process.env.DATABASE_URL, statement_timeout: 30_000 });

async function applyOnce(body: Buffer): Promise<void> {
  const message = JSON.parse(body.toString()) as Message;
  await database.query("begin");
  const call = "select shiponce.acknowledge($1, $2) as is_first";
  const { rows } = await database.query<{ is_first: boolean }>(call, [queue, message.id]);
  if (!rows[0]?.is_first) {
    console.log(`already applied: ${message.id}`);
  } else if (["order.refunded", "order.cancelled"].includes(message.type)) {
    await database.query("delete from enrolments where reference = $1", [message.data.reference]);
  } else if (["order.paid", "order.restored"].includes(message.type)) {
    const { reference, metadata } = message.data;
    const insert = "insert into enrolments values ($1, $2, $3) on conflict do nothing";
    await database.query(insert, [metadata.user, metadata.course, reference]);
  }
  await database.query("commit");
}

await database.connect();
const broker = await connect(process.env.AMQP_URL ?? "amqp://localhost");
const channel = await broker.createChannel();
channel.on("close", () => process.exit(1));
// One at a time, because they share a connection to Postgres.
await channel.prefetch(1);
await channel.consume(queue, (delivery) => {
  if (delivery === null) process.exit(1);
  void applyOnce(delivery.content).then(
    // After the commit: a crash here brings the message again, and `acknowledge` is then false.
    () => channel.ack(delivery),
    async (error: unknown) => {
      // This fails if Postgres has gone, which ends the process and leaves the message in its queue.
      await database.query("rollback");
      console.error("dead-lettering a message", error);
      channel.reject(delivery, false);
    },
  );
});
console.log("consuming");
