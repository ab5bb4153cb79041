-- The one table of the shop in docs/tutorial.md.
create table purchases (
    reference text primary key,
    razorpay_order_id text not null,
    -- The consumer writes these three. `sequence` is that of the last message it applied.
    has_access boolean not null default false,
    payment_id text,
    sequence bigint not null default 0
);
