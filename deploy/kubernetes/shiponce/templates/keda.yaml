{{- with .Values.keda }}{{ if .enabled }}
{{- $part := list $ "relay" }}
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {{- include "shiponce.metadata" $part | nindent 2 }}
spec:
  scaleTargetRef: { name: {{ include "shiponce.name" $part }} }
  minReplicaCount: {{ .minReplicas }}
  maxReplicaCount: {{ .maxReplicas }}
  triggers:
    - type: postgresql
      metadata:
        connectionFromEnv: DATABASE_URL
        targetQueryValue: {{ int .rowsPerReplica | quote }}
        # Only rows that are due: more relays do nothing for one that waits for a queue.
        query: >-
          select count(*) from (select from shiponce.fulfilment_outbox
          where state = 'pending' and due_at <= now() limit {{ mul .maxReplicas .rowsPerReplica }}) due
{{- end }}{{ end }}
