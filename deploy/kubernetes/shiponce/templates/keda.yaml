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
        # The rows that are ready to go. More relays do nothing for those that are parked, or not yet due.
        query: >-
          select count(*) from (select from shiponce.fulfilment_outbox
          where place >= 0 limit {{ mul .maxReplicas .rowsPerReplica }}) ready
{{- end }}{{ end }}
