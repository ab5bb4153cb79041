apiVersion: v1
kind: ConfigMap
metadata: {{- include "shiponce.metadata" (list $ "settings") | nindent 2 }}
data:
  shiponce.toml: {{ include "shiponce.settings" $ | quote }}
