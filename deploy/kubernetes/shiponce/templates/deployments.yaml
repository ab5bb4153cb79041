{{- $components := list "receiver" "relay" "reconciler" "admin" }}
{{- if .Values.deliver.replicas }}{{ $components = append $components "deliver" }}{{ end }}
{{- range $component := $components }}
{{- $part := list $ $component }}
{{- $own := get $.Values $component }}
{{- $serves := has $component (list "receiver" "admin") }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "shiponce.metadata" $part | nindent 2 }}
spec:
  {{- if or (ne $component "relay") (not $.Values.keda.enabled) }}
  replicas: {{ $own.replicas }}
  {{- end }}
  # All of the new pods wait for the new schema, and take over as soon as it is there.
  strategy: { rollingUpdate: { maxUnavailable: 0, maxSurge: 100% } }
  selector:
    matchLabels: {{- include "shiponce.selector" $part | nindent 6 }}
  template:
    metadata:
      labels: {{- include "shiponce.selector" $part | nindent 8 }}
      annotations:
        checksum/settings: {{ include "shiponce.settings" $ | sha256sum | quote }}
        prometheus.io/scrape: "true"
        prometheus.io/port: "9090"
        {{- with $.Values.podAnnotations }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      {{- include "shiponce.pod" $part | nindent 6 }}
      # 5 s for the ingress to stop sending, and 15 s to finish.
      terminationGracePeriodSeconds: 25
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "shiponce.selector" $part | nindent 14 }}
      volumes: {{ append $.Values.volumes (dict "name" "settings" "configMap" (dict "name" (include "shiponce.name" (list $ "settings")))) | toJson }}
      containers:
        - {{- include "shiponce.container" $part | nindent 10 }}
            - { name: SHIPONCE_CONFIG, value: /etc/shiponce/shiponce.toml }
          {{- if and $.Values.secrets.secretsKey (has $component (list "receiver" "reconciler" "admin")) }}
            - { name: SHIPONCE_SECRETS_KEY, valueFrom: { secretKeyRef: {{ toJson $.Values.secrets.secretsKey }} } }
          {{- end }}
          {{- if eq $component "relay" }}
            - { name: AMQP_URL, valueFrom: { secretKeyRef: {{ toJson $.Values.secrets.broker }} } }
          {{- else if eq $component "deliver" }}
          envFrom: [{ secretRef: { name: {{ quote $.Values.secrets.deliver }}, optional: true } }]
          {{- else if eq $component "admin" }}
            - { name: SHIPONCE_ADMIN_TOKEN, valueFrom: { secretKeyRef: {{ toJson $.Values.secrets.adminToken }} } }
          {{- else if eq $component "reconciler" }}
          envFrom: [{ secretRef: { name: {{ quote $.Values.secrets.apiKeys }}, optional: true } }]
          {{- else }}
          envFrom: [{ secretRef: { name: {{ quote $.Values.secrets.webhooks }} } }]
          {{- end }}
          args: [{{ $component }}, {{ if $serves }}--listen, "0.0.0.0:8080", {{ end }}--ops-listen, "0.0.0.0:9090"]
          volumeMounts: {{ append $.Values.volumeMounts (dict "name" "settings" "mountPath" "/etc/shiponce") | toJson }}
          ports:
            - { name: ops, containerPort: 9090 }
          {{- if $serves }}
            - { name: http, containerPort: 8080 }
          lifecycle: { preStop: { sleep: { seconds: 5 } } }
          {{- end }}
          livenessProbe: { httpGet: { path: /healthz, port: ops }, timeoutSeconds: 3 }
          readinessProbe:
            httpGet: { path: {{ dig "readyNeedsDatabase" true $own | ternary "/readyz" "/healthz" }}, port: ops }
            periodSeconds: 2
            timeoutSeconds: 3
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "shiponce.metadata" $part | nindent 2 }}
spec:
  maxUnavailable: 1
  # Pods are unready while Postgres is down, which must not stop a node from draining.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "shiponce.selector" $part | nindent 6 }}
{{- if $serves }}
---
apiVersion: v1
kind: Service
metadata: {{- include "shiponce.metadata" $part | nindent 2 }}
spec:
  selector: {{- include "shiponce.selector" $part | nindent 4 }}
  ports: [{ name: http, port: 80, targetPort: http }]
{{- end }}
{{- end }}
