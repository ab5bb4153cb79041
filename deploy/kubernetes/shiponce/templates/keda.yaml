{{- with .Values.keda }}{{ if .enabled }}
{{- $part := list $ "relay" }}
{{- $secret := $.Values.secrets.kedaDatabase }}
{{- if $secret }}
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata: {{- include "shiponce.metadata" $part | nindent 2 }}
spec:
  secretTargetRef:
    - parameter: connection
      name: {{ required "secrets.kedaDatabase.name is needed" $secret.name | quote }}
      key: {{ required "secrets.kedaDatabase.key is needed" $secret.key | quote }}
---
{{- end }}
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {{- include "shiponce.metadata" $part | nindent 2 }}
spec:
  scaleTargetRef: { name: {{ include "shiponce.name" $part }} }
  minReplicaCount: {{ .minReplicas }}
  maxReplicaCount: {{ .maxReplicas }}
  triggers:
    - type: postgresql
      {{- if $secret }}
      authenticationRef: { name: {{ include "shiponce.name" $part }} }
      {{- end }}
      metadata:
        {{- if not $secret }}
        connectionFromEnv: DATABASE_URL
        {{- end }}
        targetQueryValue: {{ int .rowsPerReplica | quote }}
        # Pending rows, without those of a parked route: more relays do nothing for one that waits
        # for a queue. It steps from route to route in `outbox_routes`, and reads no parked backlog.
        {{- $most := mul .maxReplicas .rowsPerReplica }}
        query: >-
          with recursive pending as not materialized (
          select tenant collate "C" as tenant, event_type collate "C" as event_type, id + 0 as id
          from shiponce.fulfilment_outbox where state = 'pending'),
          routes as (
          (select tenant, event_type from pending order by tenant, event_type limit 1)
          union all
          select later.* from routes r, lateral (
          select tenant, event_type from pending where (tenant, event_type) > (r.tenant, r.event_type)
          order by tenant, event_type limit 1) later),
          parked as (
          select tenant, event_type from shiponce.fulfilment_outbox
          where state = 'pending' and due_at > queued_at and last_error is not null
          order by queued_at limit 10000)
          select count(*) from (
          select from routes r, lateral (
          select from pending where tenant = r.tenant and event_type = r.event_type
          order by id limit {{ $most }}) waiting
          where (r.tenant, r.event_type) not in (select * from parked) limit {{ $most }}) due
{{- end }}{{ end }}
