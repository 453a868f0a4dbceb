{{- range $component, $pool := include "fusion.pools" . | fromYaml }}
{{- $self := list $ $component }}
{{- /* A pod holds no socket of Docker's or of a desktop, which are why an older Landlock refuses all of them. */}}
{{- $env := dict "FUSION_SANDBOX" $pool.sandbox "FUSION_UNIX_SOCKETS" "allow" "FUSION_CACHE_MB" (include "fusion.cacheMb" $pool) }}
{{- with dig "resources" "limits" "memory" "" $pool }}
{{- /* The rest is the worker's own. */}}
{{- $limit := include "fusion.megabytes" . }}
{{- $_ := set $env "FUSION_MEMORY_MB" (max (sub $limit 512) (div $limit 2) | toString) }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "fusion.metadata" $self | nindent 2 }}
spec:
  {{- if eq $pool.scaling "fixed" }}
  replicas: {{ $pool.replicas }}
  {{- end }}
  selector:
    matchLabels: {{- include "fusion.selector" $self | nindent 6 }}
  template:
    metadata:
      {{- $secrets := include "fusion.secretsChecksum" (list $ (list $pool.role) $pool.secrets) }}
      {{- include "fusion.podMetadata" (list $ $component $pool (dict "checksum/secrets" $secrets)) | nindent 6 }}
    spec:
      {{- include "fusion.pod" (list $ $pool.role $pool) | nindent 6 }}
      terminationGracePeriodSeconds: {{ int $pool.drainSeconds }}
      containers:
        - name: {{ $pool.role }}
          image: {{ $pool.image | default (include "fusion.image" $) | quote }}
          command: [tini, --, /opt/fusion/bin/python, -P, -m, fusion_{{ replace "-" "_" $pool.role }}]
          args: [--pool, {{ quote $pool.name }}, --slots, {{ quote $pool.slots }}, --host, 0.0.0.0, --port, "8080"]
          {{- include "fusion.container" $pool | nindent 10 }}
          {{- include "fusion.probes" $ | nindent 10 }}
          env:
            {{- include "fusion.serverEnv" (list $ $pool.role) | nindent 12 }}
            {{- include "fusion.env" (list $env $pool) | indent 12 }}
          volumeMounts: {{- include "fusion.mounts" (list $ $pool) | nindent 12 }}
      volumes: {{- include "fusion.volumes" (list $ $pool) | nindent 8 }}
---
{{ include "fusion.disruptionBudget" $self }}
{{- end }}
