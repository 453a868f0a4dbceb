{{- $self := list . "lead" }}
{{- $own := include "fusion.settings" (list . .Values.lead) | fromYaml }}
{{- $retains := include "fusion.retains" . }}
{{- $files := merge (dict "fusion.toml" .Values.config) .Values.configFiles }}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "fusion.metadata" (list . "config") | nindent 2 }}
data: {{- toYaml $files | nindent 2 }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "fusion.metadata" $self | nindent 2 }}
spec:
  replicas: {{ .Values.lead.replicas }}
  selector:
    matchLabels: {{- include "fusion.selector" $self | nindent 6 }}
  template:
    metadata:
      {{- $secrets := include "fusion.secretsChecksum" (list . (list "lead" "keys" "retention") $own.secrets) }}
      {{- $checksums := dict "checksum/config" (toJson $files | sha256sum) "checksum/secrets" $secrets }}
      {{- include "fusion.podMetadata" (list . "lead" $own $checksums) | nindent 6 }}
    spec:
      {{- include "fusion.pod" (list . "lead" $own) | nindent 6 }}
      terminationGracePeriodSeconds: 60
      {{- if not $own.topologySpreadConstraints }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "fusion.selector" $self | nindent 14 }}
      {{- end }}
      containers:
        - name: lead
          image: {{ $own.image | default (include "fusion.image" .) | quote }}
          command: [tini, --, /opt/fusion/bin/python, -P, -m, fusion_lead]
          args: [--config, /etc/fusion/fusion.toml, --host, 0.0.0.0, --port, "8080"{{ if .Values.monitoring.enabled }}, --metrics-port, "9090"{{ end }}]
          {{- include "fusion.container" $own | nindent 10 }}
          {{- include "fusion.probes" . | nindent 10 }}
          # Requests keep coming until every node has heard that the pod is going.
          lifecycle: { preStop: { exec: { command: [sleep, "5"] } } }
          env:
            {{- include "fusion.serverEnv" $self | nindent 12 }}
            {{- range list "FUSION_SEAL_KEY" "FUSION_SIGNING_KEY" "FUSION_TOKEN" "FUSION_SEAL_KEYS_EARLIER" }}
            - name: {{ . }}
              valueFrom:
                secretKeyRef: { name: {{ include "fusion.secretName" (list $ "keys") }}, key: {{ . }}, optional: {{ not (hasSuffix "_KEY" .) }} }
            {{- end }}
            {{- if $retains }}
            - name: FUSION_RETENTION_TOKEN
              valueFrom: { secretKeyRef: { name: {{ include "fusion.secretName" (list . "retention") }}, key: FUSION_TOKEN } }
            {{- end }}
            {{- $env := dict "FUSION_CACHE_MB" (include "fusion.cacheMb" $own) }}
            {{- with .Values.retention.days }}{{ $_ := set $env "FUSION_RETENTION_DAYS" (int . | toString) }}{{ end }}
            {{- include "fusion.env" (list $env $own) | indent 12 }}
          volumeMounts:
            {{- include "fusion.mounts" (list . $own) | nindent 12 }}
            - { name: config, mountPath: /etc/fusion, readOnly: true }
      volumes:
        {{- include "fusion.volumes" (list . $own) | nindent 8 }}
        - { name: config, configMap: { name: {{ include "fusion.name" . }}-config } }
---
apiVersion: v1
kind: Service
metadata: {{- include "fusion.metadata" $self | nindent 2 }}
  annotations: {{- toYaml .Values.service.annotations | nindent 4 }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "fusion.selector" $self | nindent 4 }}
  ports: [{ name: http, port: 8080, targetPort: http }]
---
{{ include "fusion.disruptionBudget" $self }}
