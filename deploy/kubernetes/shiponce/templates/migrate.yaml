{{- $part := list $ "migrate" }}
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "shiponce.metadata" $part | nindent 2 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 2
  template:
    metadata:
      labels: {{- include "shiponce.selector" $part | nindent 8 }}
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      {{- include "shiponce.pod" $part | nindent 6 }}
      restartPolicy: Never
      volumes: {{ toJson .Values.volumes }}
      containers:
        - {{- include "shiponce.container" $part | nindent 10 }}
          args: [migrate, --wait, 60s]
          volumeMounts: {{ toJson .Values.volumeMounts }}
