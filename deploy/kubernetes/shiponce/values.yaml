image:
  # Build deploy/Dockerfile and push it to your registry.
  repository: shiponce
  # By default the chart's appVersion. Quote a tag such as "1.10" or "007", whose zeros YAML drops.
  tag: ""
  pullSecrets: []

# The settings file. Name secrets as "env:NAME", and put NAME in the Secret `secrets.webhooks`.
# If this is empty, a new release gets a Razorpay endpoint and one queue, and an upgrade keeps what it has.
settings: ""

# Secrets that you create. The chart holds none, and each process gets only its own.
secrets:
  database: { name: shiponce, key: DATABASE_URL }
  # For the roles in deploy/roles.sql. Empty means `database`.
  migrateDatabase: {}
  relayDatabase: {}
  # The URL with which KEDA reads the backlog, such as { name: shiponce-keda, key: DATABASE_URL }.
  # KEDA connects from its own pod, so this needs the host's full name, and can name no file that
  # only shiponce's pods have. Empty means the relays' URL.
  kedaDatabase: {}
  broker: { name: shiponce, key: AMQP_URL }
  adminToken: { name: shiponce, key: SHIPONCE_ADMIN_TOKEN }
  # For endpoints that are kept in the database.
  secretsKey: { name: shiponce, key: SHIPONCE_SECRETS_KEY, optional: true }
  # Every key of this Secret becomes a variable of the receivers.
  webhooks: shiponce-webhooks
  # And of this one, of the reconcilers: what each `api` names, and PayU's salt.
  apiKeys: shiponce-api-keys
  # And of this one, of `deliver`: what each queue's `secrets` name.
  deliver: shiponce-deliver

# The memory limits are well over the benchmark's peaks. There is no CPU limit, because throttling
# a process that holds row locks delays the others.
receiver:
  replicas: 2
  # Set to false if any endpoint is in shadow: it must keep forwarding while Postgres is down.
  readyNeedsDatabase: true
  resources: { requests: { cpu: 100m, memory: 48Mi }, limits: { memory: 128Mi } }
relay:
  replicas: 2
  resources: { requests: { cpu: 100m, memory: 48Mi }, limits: { memory: 128Mi } }
reconciler:
  replicas: 1
  resources: { requests: { cpu: 20m, memory: 48Mi }, limits: { memory: 128Mi } }
deliver:
  # Set to 2 if a queue has `deliver_to`. One works, and the other stands by.
  replicas: 0
  resources: { requests: { cpu: 50m, memory: 48Mi }, limits: { memory: 128Mi } }
admin:
  replicas: 1
  resources: { requests: { cpu: 10m, memory: 32Mi }, limits: { memory: 128Mi } }
jobs:
  resources: { requests: { cpu: 50m, memory: 48Mi }, limits: { memory: 256Mi } }

# Routes /webhooks, and nothing else.
ingress:
  enabled: false
  className: ""
  host: ""
  tlsSecret: ""
  annotations: {}

prune:
  # The PersistentVolumeClaim for the archive. Nothing is pruned until you name one.
  archiveClaim: ""
  schedule: "17 3 * * *"
  olderThan: 90d

# Scales the relays on the backlog. It needs KEDA in the cluster.
keda:
  enabled: false
  minReplicas: 2
  maxReplicas: 6
  rowsPerReplica: 20000

# For every pod. Put what `[alerts] notify` names in `env`.
env: []
volumes: []
volumeMounts: []
podAnnotations: {}
nodeSelector: {}
tolerations: []
