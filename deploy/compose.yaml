# Put DATABASE_PASSWORD, BROKER_PASSWORD, SHIPONCE_ADMIN_TOKEN and WEBHOOK_SECRET in deploy/.env,
# with no character that a URL would need to escape, and your endpoints in deploy/shiponce.toml. Then:
#
#   docker compose -f deploy/compose.yaml up --detach --build --scale relay=3
name: shiponce

x-environment: &environment
  DATABASE_URL: postgres://shiponce:${DATABASE_PASSWORD:?}@postgres/shiponce
  SHIPONCE_CONFIG: /etc/shiponce/shiponce.toml

x-shiponce: &shiponce
  image: shiponce
  pull_policy: never
  configs: [{ source: settings, target: /etc/shiponce/shiponce.toml }]
  depends_on: { migrate: { condition: service_completed_successfully } }
  restart: unless-stopped
  stop_grace_period: 20s
  read_only: true
  cap_drop: [ALL]
  mem_limit: 128m

services:
  postgres:
    image: postgres:18
    environment:
      POSTGRES_USER: shiponce
      POSTGRES_PASSWORD: ${DATABASE_PASSWORD:?}
    volumes: ["postgres:/var/lib/postgresql"]
    healthcheck: { test: "pg_isready -h 127.0.0.1 -U shiponce", interval: 2s, retries: 30 }
    restart: unless-stopped

  rabbitmq:
    image: rabbitmq:4.2
    # RabbitMQ finds its data by host name.
    hostname: rabbitmq
    environment:
      RABBITMQ_DEFAULT_USER: shiponce
      RABBITMQ_DEFAULT_PASS: ${BROKER_PASSWORD:?}
    volumes: ["rabbitmq:/var/lib/rabbitmq"]
    ports: ["127.0.0.1:5672:5672"]
    restart: unless-stopped

  migrate:
    <<: *shiponce
    build: { context: .., dockerfile: deploy/Dockerfile }
    command: [migrate, --wait, 60s]
    environment: *environment
    depends_on: { postgres: { condition: service_healthy } }
    restart: "no"

  receiver:
    <<: *shiponce
    command: [receiver, --listen, "0.0.0.0:8080", --ops-listen, "0.0.0.0:9090"]
    environment:
      <<: *environment
      WEBHOOK_SECRET: ${WEBHOOK_SECRET:?}
      SHIPONCE_SECRETS_KEY: ${SHIPONCE_SECRETS_KEY:-}
      # Add a line for each further secret that shiponce.toml names.
    # Put a proxy that ends TLS in front of it.
    ports: ["127.0.0.1:8080:8080"]

  relay:
    <<: *shiponce
    command: [relay, --ops-listen, "0.0.0.0:9090"]
    environment:
      <<: *environment
      AMQP_URL: amqp://shiponce:${BROKER_PASSWORD:?}@rabbitmq

  reconciler:
    <<: *shiponce
    command: [reconciler, --ops-listen, "0.0.0.0:9090"]
    environment:
      <<: *environment
      SHIPONCE_SECRETS_KEY: ${SHIPONCE_SECRETS_KEY:-}
      # Add a line for each secret that an `api` in shiponce.toml names, and for PayU's salt.

  # For a queue with `deliver_to`: docker compose --profile deliver up
  deliver:
    <<: *shiponce
    profiles: [deliver]
    command: [deliver, --ops-listen, "0.0.0.0:9090"]
    environment:
      <<: *environment
      DELIVER_SECRET: ${DELIVER_SECRET:-}

  admin:
    <<: *shiponce
    command: [admin, --listen, "0.0.0.0:8081", --ops-listen, "0.0.0.0:9090"]
    environment:
      <<: *environment
      SHIPONCE_ADMIN_TOKEN: ${SHIPONCE_ADMIN_TOKEN:?}
      SHIPONCE_SECRETS_KEY: ${SHIPONCE_SECRETS_KEY:-}
    ports: ["127.0.0.1:8081:8081"]

configs:
  settings: { file: shiponce.toml }

volumes:
  postgres:
  rabbitmq:
