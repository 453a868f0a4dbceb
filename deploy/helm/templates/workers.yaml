{{- range $component, $pool := include "fusion.pools" . | fromYaml }}
{{- $self := list $ $component }}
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
      labels: {{- include "fusion.selector" $self | nindent 8 }}
    spec:
      {{- include "fusion.pod" $ | nindent 6 }}
      terminationGracePeriodSeconds: {{ int $pool.drainSeconds }}
      {{- with $pool.runtimeClassName }}
      runtimeClassName: {{ quote . }}
      {{- end }}
      nodeSelector: {{- toYaml $pool.nodeSelector | nindent 8 }}
      tolerations: {{- toYaml $pool.tolerations | nindent 8 }}
      containers:
        - name: {{ $pool.role }}
          image: {{ $pool.image | default (include "fusion.image" $) | quote }}
          args: [serve, {{ $pool.role }}, --pool, {{ quote $pool.name }}, --slots, {{ quote $pool.slots }}, --host, 0.0.0.0, --port, "8080"]
          {{- include "fusion.container" $ | nindent 10 }}
          {{- include "fusion.probes" $ | nindent 10 }}
          resources: {{- toYaml $pool.resources | nindent 12 }}
          envFrom:
            {{- range $pool.secrets }}
            - secretRef: { name: {{ quote . }} }
            {{- end }}
          env:
            {{- include "fusion.serverEnv" (list $ $pool.role) | nindent 12 }}
            {{- include "fusion.plainEnv" (mergeOverwrite (dict "FUSION_SANDBOX" $pool.sandbox) $.Values.env $pool.env) | indent 12 }}
          volumeMounts: {{- include "fusion.mounts" $ | nindent 12 }}
      volumes: {{- include "fusion.volumes" (list $ $pool.disk) | nindent 8 }}
---
{{ include "fusion.disruptionBudget" $self }}
{{- end }}
