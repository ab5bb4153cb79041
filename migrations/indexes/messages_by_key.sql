create index concurrently if not exists messages_by_key on shiponce.messages (ordering_key) where ordering_key is not null;
