{{- /* It is no hook. A hook would keep the new pods from starting until all of `migrate` had ended, while the old pods
answer 503 from the moment that the schema changes. A Job cannot be changed, so each revision names a new one. */}}
{{- $part := list $ "migrate" }}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "shiponce.name" $part }}-{{ list .Release.Revision .Chart.Version .Values | toJson | sha256sum | trunc 8 }}
  labels: {{- include "shiponce.selector" $part | nindent 4 }}
spec:
  backoffLimit: 6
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
