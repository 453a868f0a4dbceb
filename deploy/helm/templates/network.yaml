{{- if .Values.networkPolicy.enabled }}
{{- $bundled := dict }}
{{- if not .Values.nats.url }}{{ $_ := set $bundled "nats" 4222 }}{{ end }}
{{- if not .Values.s3.url }}{{ $_ := set $bundled "minio" 9000 }}{{ end }}
{{- $keda := false }}
{{- range include "fusion.pools" . | fromYaml }}{{ $keda = or $keda (eq .scaling "keda") }}{{ end }}
# Every pod of the release. No way in or out, but for DNS, for `egress` and for those that the other policies open.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "fusion.metadata" (list . "all") | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "fusion.selector" (list . "") | nindent 6 }}
  policyTypes: [Ingress, Egress]
  egress:
    - ports: [{ port: 53, protocol: UDP }, { port: 53, protocol: TCP }]
    {{- with .Values.networkPolicy.egress }}{{ toYaml . | nindent 4 }}{{ end }}
{{- /* Workers call models and registries. The others leave the cluster only for what the operator has put outside it. */}}
{{- $outside := or .Values.nats.url .Values.s3.url }}
{{- $settings := dig "server" dict (fromToml .Values.config) }}
{{- $lead := include "fusion.settings" (list . .Values.lead) | fromYaml }}
{{- $exports := contains "OTEL_EXPORTER_" (toJson (list $lead.env $lead.extraEnv)) }}
{{- $services := dict
  "lead" (dict "role" "lead" "public" (or $outside $exports $settings.oidc $settings.webhooks))
  "provision" (dict "role" "provision" "public" $outside) }}
{{- range $component, $pool := include "fusion.pools" . | fromYaml }}
{{- $_ := set $services $component (dict "role" $pool.role "public" true) }}
{{- end }}
{{- range $component, $service := $services }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "fusion.name" $ }}-egress-{{ $component }}
  namespace: {{ quote $.Release.Namespace }}
  labels: {{- include "fusion.labels" (list $ $component) | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "fusion.selector" (list $ $component) | nindent 6 }}
  policyTypes: [Egress]
  egress:
    {{- range $server, $port := $bundled }}
    - ports: [{ port: {{ $port }} }]
      to:
        - podSelector:
            matchLabels: {{- include "fusion.selector" (list $ $server) | nindent 14 }}
    {{- end }}
    {{- if $service.public }}
    # The cluster, the private network and the node's metadata are left out.
    - to:
        - ipBlock: { cidr: 0.0.0.0/0, except: [10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16] }
    {{- end }}
    {{- with get ($.Values.networkPolicy.roleEgress | default dict) $service.role }}{{ toYaml . | nindent 4 }}{{ end }}
{{- end }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "fusion.metadata" (list . "lead") | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "fusion.selector" (list . "lead") | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    {{- if include "fusion.retains" . }}
    - ports: [{ port: 8080 }]
      from:
        - podSelector:
            matchLabels: {{- include "fusion.selector" (list . "retention") | nindent 14 }}
    {{- end }}
    - ports: [{ port: 8080 }]
      {{- with .Values.networkPolicy.leadFrom }}
      from: {{- toYaml . | nindent 8 }}
      {{- end }}
{{- if include "fusion.retains" . }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "fusion.metadata" (list . "retention") | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "fusion.selector" (list . "retention") | nindent 6 }}
  policyTypes: [Egress]
  egress:
    - ports: [{ port: 8080 }]
      to:
        - podSelector:
            matchLabels: {{- include "fusion.selector" (list . "lead") | nindent 14 }}
{{- end }}
{{- range $server, $port := $bundled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "fusion.metadata" (list $ $server) | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "fusion.selector" (list $ $server) | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{ port: {{ $port }} }]
      from:
        - podSelector:
            matchLabels: {{- include "fusion.selector" (list $ "") | nindent 14 }}
    {{- if and $keda (eq $server "nats") }}
    - ports: [{ port: 8222 }]
      from:
        - namespaceSelector:
            matchLabels: { kubernetes.io/metadata.name: {{ quote $.Values.networkPolicy.kedaNamespace }} }
    {{- end }}
{{- end }}
{{- end }}
