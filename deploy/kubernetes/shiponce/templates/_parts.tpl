{{/* Each of these takes (list ROOT COMPONENT). */}}

{{- define "shiponce.name" -}}
{{ (first .).Release.Name | trunc 40 | trimSuffix "-" }}-{{ last . }}
{{- end }}

{{- define "shiponce.selector" -}}
app.kubernetes.io/name: shiponce
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "shiponce.metadata" -}}
name: {{ include "shiponce.name" . }}
labels: {{- include "shiponce.selector" . | nindent 2 }}
{{- end }}

{{- define "shiponce.pod" -}}
{{- $values := (first .).Values -}}
automountServiceAccountToken: false
enableServiceLinks: false
imagePullSecrets: {{ toJson $values.image.pullSecrets }}
nodeSelector: {{ toJson $values.nodeSelector }}
tolerations: {{ toJson $values.tolerations }}
securityContext: { runAsNonRoot: true, runAsUser: 65532, fsGroup: 65532, seccompProfile: { type: RuntimeDefault } }
{{- end }}

{{/* Helm reads a number in a values file as a float, which it would print as 2.0261225e+07. JSON
prints its digits, of which a float is sure to keep only 15. */}}
{{- define "shiponce.tag" -}}
{{- $root := first . }}{{ $tag := $root.Values.image.tag -}}
{{- if and (kindIs "float64" $tag) (gt (len (toJson $tag)) 15) -}}
{{ fail "image.tag is too long for a number; put it in quotes" }}
{{- else if or (kindIs "float64" $tag) (kindIs "int64" $tag) -}}
{{ toJson $tag }}
{{- else -}}
{{ $tag | default $root.Chart.AppVersion }}
{{- end }}
{{- end }}

{{/* Ends inside `env`, so that the caller can add to it. */}}
{{- define "shiponce.container" -}}
{{- $root := first . }}{{ $component := last . }}{{ $values := $root.Values -}}
name: {{ $component }}
image: "{{ $values.image.repository }}:{{ include "shiponce.tag" . }}"
resources: {{ toJson (get $values (has $component (list "migrate" "prune") | ternary "jobs" $component)).resources }}
securityContext: { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: [ALL] } }
env:
  - name: DATABASE_URL
    valueFrom: { secretKeyRef: {{ get $values.secrets (print $component "Database") | default $values.secrets.database | toJson }} }
  {{- range $values.env }}
  - {{ toJson . }}
  {{- end }}
{{- end }}

{{/* The settings file. An upgrade never binds a new type to an old queue unasked. */}}
{{- define "shiponce.settings" -}}
{{- $installed := lookup "v1" "ConfigMap" .Release.Namespace (include "shiponce.name" (list . "settings")) -}}
{{- if .Values.settings -}}
{{ .Values.settings }}
{{- else if $installed -}}
{{ index $installed.data "shiponce.toml" }}
{{- else -}}
[[endpoint]]
gateway = "razorpay"
secrets = ["env:WEBHOOK_SECRET"]
{{ if .Release.IsInstall }}
# All that changes what a buyer may have. So the consumer must look at each message's type.
[[queue]]
name = "shiponce.fulfilment"
bind = ["*.order.paid", "*.order.refunded", "*.order.cancelled", "*.order.restored", "*.order.renewed", "*.subscription.changed"]
{{ end -}}
{{- end -}}
{{- end }}
