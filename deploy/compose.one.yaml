# The smallest shop: Postgres and one process. compose.yaml has the form that scales.
#
# Replace deploy/shiponce.toml with what `shiponce init --deliver-to URL` writes.
# Put DATABASE_PASSWORD, with no character that a URL would need to escape, and the secrets that `init` names in deploy/.env. Then:
#
#   docker compose -f deploy/compose.one.yaml up --detach --build
name: shiponce

services:
  postgres:
    image: postgres:18
    environment:
      POSTGRES_USER: shiponce
      POSTGRES_PASSWORD: ${DATABASE_PASSWORD:?}
    volumes: ["postgres:/var/lib/postgresql"]
    restart: unless-stopped

  shiponce:
    image: shiponce
    pull_policy: never
    build: { context: .., dockerfile: deploy/Dockerfile }
    command: [run, --listen, "0.0.0.0:8080", --admin-listen, "0.0.0.0:8081", --ops-listen, "0.0.0.0:9090"]
    env_file: [{ path: .env, required: false }]
    environment:
      DATABASE_URL: postgres://shiponce:${DATABASE_PASSWORD:?}@postgres/shiponce
      SHIPONCE_CONFIG: /var/lib/shiponce/shiponce.toml
    # In the volume, because [prune] `archive` is taken from the file's folder.
    configs: [{ source: settings, target: /var/lib/shiponce/shiponce.toml }]
    volumes: ["archive:/var/lib/shiponce"]
    # Put a proxy that ends TLS in front of the first.
    ports: ["127.0.0.1:8080:8080", "127.0.0.1:8081:8081"]
    depends_on: [postgres]
    restart: unless-stopped
    stop_grace_period: 20s
    read_only: true
    cap_drop: [ALL]
    mem_limit: 256m

configs:
  settings: { file: shiponce.toml }

volumes:
  postgres:
  archive:
