{{- with .Values.ingress }}{{ if .enabled }}
{{- $part := list $ "receiver" }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "shiponce.metadata" $part | nindent 2 }}
  annotations: {{ toJson .annotations }}
spec:
  {{- with .className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- if .tlsSecret }}
  tls: [{ hosts: [{{ quote .host }}], secretName: {{ quote .tlsSecret }} }]
  {{- end }}
  rules:
    - host: {{ required "ingress.host is needed" .host | quote }}
      http:
        paths:
          - path: /webhooks
            pathType: Prefix
            backend: { service: { name: {{ include "shiponce.name" $part }}, port: { name: http } } }
{{- end }}{{ end }}
