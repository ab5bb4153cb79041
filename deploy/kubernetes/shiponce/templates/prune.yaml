{{- with .Values.prune.archiveClaim }}
{{- $part := list $ "prune" }}
apiVersion: batch/v1
kind: CronJob
metadata: {{- include "shiponce.metadata" $part | nindent 2 }}
spec:
  schedule: {{ quote $.Values.prune.schedule }}
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 1
      template:
        metadata:
          labels: {{- include "shiponce.selector" $part | nindent 12 }}
          annotations: {{ toJson $.Values.podAnnotations }}
        spec:
          {{- include "shiponce.pod" $part | nindent 10 }}
          restartPolicy: Never
          volumes: {{ append $.Values.volumes (dict "name" "archive" "persistentVolumeClaim" (dict "claimName" .)) | toJson }}
          containers:
            - {{- include "shiponce.container" $part | nindent 14 }}
              args: [prune, --older-than, {{ quote $.Values.prune.olderThan }}, --archive, /var/lib/shiponce/archive, --actor, cronjob]
              volumeMounts: {{ append $.Values.volumeMounts (dict "name" "archive" "mountPath" "/var/lib/shiponce") | toJson }}
{{- end }}
