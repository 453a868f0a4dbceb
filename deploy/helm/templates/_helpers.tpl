{{/* Short enough that the longest name made of it, that of KEDA's autoscaler, fits in a label. */}}
{{- define "fusion.name" -}}
{{- $name := ternary .Release.Name (printf "%s-fusion" .Release.Name) (contains "fusion" .Release.Name) | replace "." "-" -}}
{{- if gt (len $name) 20 }}{{ trunc 13 $name | trimSuffix "-" }}-{{ sha256sum $name | trunc 6 }}{{ else }}{{ $name }}{{ end -}}
{{- end }}

{{- define "fusion.image" -}}
{{ .Values.image | default (printf "fusion:%s" .Chart.AppVersion) }}
{{- end }}

{{/* These take (list $ COMPONENT). */}}
{{- define "fusion.selector" -}}
app.kubernetes.io/name: fusion
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
{{- with last . }}
app.kubernetes.io/component: {{ . }}
{{- end }}
{{- end }}

{{- define "fusion.metadata" -}}
name: {{ include "fusion.name" (first .) }}-{{ last . }}
namespace: {{ (first .).Release.Namespace | quote }}
labels: {{- include "fusion.selector" . | nindent 2 }}
{{- end }}

{{- define "fusion.secretName" -}}
{{ get (first .).Values.existingSecrets (last .) | default (printf "%s-%s" (include "fusion.name" (first .)) (last .)) | quote }}
{{- end }}

{{/* Each pool's settings over the defaults, by component. */}}
{{- define "fusion.pools" -}}
{{- $all := dict -}}
{{- range $role, $pools := .Values.pools }}{{ range $name, $own := $pools -}}
{{- $pool := mergeOverwrite (deepCopy $.Values.poolDefaults) (deepCopy $own) (dict "role" $role "name" $name) -}}
{{- $_ := set $all (printf "%s-%s" $role $name) $pool -}}
{{- end }}{{ end -}}
{{ toYaml $all }}
{{- end }}

{{/* What `restricted` Pod Security asks. No pod talks to Kubernetes, and service links would pass for FUSION_* settings. */}}
{{- define "fusion.pod" -}}
automountServiceAccountToken: false
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: { type: RuntimeDefault }
{{- with .Values.imagePullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- end }}

{{- define "fusion.container" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: { drop: [ALL] }
{{- end }}

{{- define "fusion.probes" -}}
ports: [{ name: http, containerPort: 8080 }]
startupProbe: { httpGet: { path: /healthz, port: http }, periodSeconds: 2, failureThreshold: 300 }
readinessProbe: { httpGet: { path: /readyz, port: http }, timeoutSeconds: 5 }
# Patient, because busy checks can starve the process, and a restart throws their work away.
livenessProbe: { httpGet: { path: /healthz, port: http }, timeoutSeconds: 10, periodSeconds: 20, failureThreshold: 6 }
{{- end }}

{{- define "fusion.plainEnv" -}}
{{- range $name, $value := . }}
- { name: {{ quote $name }}, value: {{ replace "$" "$$" $value | quote }} }
{{- end }}
{{- end }}

{{/* Where the servers are, and one user's credentials. It takes (list $ USER). */}}
{{- define "fusion.serverEnv" -}}
{{- $name := include "fusion.name" (first .) -}}
{{- $secret := include "fusion.secretName" . -}}
{{- with (first .).Values -}}
- { name: FUSION_NATS_URL, value: {{ .nats.url | default (printf "nats://%s-nats:4222" $name) | quote }} }
- { name: FUSION_S3_URL, value: {{ .s3.url | default (printf "http://%s-minio:9000" $name) | quote }} }
- { name: FUSION_S3_REGION, value: {{ quote .s3.region }} }
- { name: FUSION_S3_PREFIX, value: {{ quote .s3.prefix }} }
{{- range list "FUSION_NATS_PASSWORD" "FUSION_S3_SECRET_KEY" "FUSION_S3_ACCESS_KEY" }}
- name: {{ . }}
  valueFrom: { secretKeyRef: { name: {{ $secret }}, key: {{ . }}, optional: {{ eq . "FUSION_S3_ACCESS_KEY" }} } }
{{- end }}
{{- if .nats.tlsSecret }}
- { name: FUSION_NATS_CA, value: /run/fusion/nats/ca.crt }
{{- end }}
{{- if .nats.clientCertificate }}
- { name: FUSION_NATS_CERT, value: /run/fusion/nats/tls.crt }
- { name: FUSION_NATS_KEY, value: /run/fusion/nats/tls.key }
{{- end }}
{{- if .s3.tlsSecret }}
- { name: FUSION_S3_CA, value: /run/fusion/s3/ca.crt }
{{- end }}
{{- end }}
{{- end }}

{{- define "fusion.mounts" -}}
- { name: home, mountPath: /var/lib/fusion }
- { name: tmp, mountPath: /tmp }
{{- range list "nats" "s3" }}{{ if (get $.Values .).tlsSecret }}
- { name: {{ . }}-tls, mountPath: /run/fusion/{{ . }}, readOnly: true }
{{- end }}{{ end }}
{{- end }}

{{/* It takes (list $ DISK). A server's own Secret also holds its private key, which stays out. */}}
{{- define "fusion.volumes" -}}
- { name: home, emptyDir: { sizeLimit: {{ last . }} } }
- { name: tmp, emptyDir: { sizeLimit: {{ last . }} } }
{{- range $server, $settings := pick (first .).Values "nats" "s3" }}{{ with $settings.tlsSecret }}
- name: {{ $server }}-tls
  secret:
    secretName: {{ quote . }}
    {{- if not $settings.clientCertificate }}
    items: [{ key: ca.crt, path: ca.crt }]
    {{- end }}
{{- end }}{{ end }}
{{- end }}

{{- define "fusion.disruptionBudget" -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "fusion.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "fusion.selector" . | nindent 6 }}
{{- end }}
