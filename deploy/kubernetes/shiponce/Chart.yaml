apiVersion: v2
name: shiponce
description: Payment webhooks in, one order to ship out. Bring your own Postgres and RabbitMQ.
type: application
version: 0.3.0
appVersion: 0.3.0
kubeVersion: ">=1.30.0-0"
