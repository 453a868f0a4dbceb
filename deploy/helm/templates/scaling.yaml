{{- $access := .Files.Get "files/access.yaml" | fromYaml }}
{{- $name := include "fusion.name" . }}
{{- range $component, $pool := include "fusion.pools" . | fromYaml }}
{{- if eq $pool.scaling "keda" }}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {{- include "fusion.metadata" (list $ $component) | nindent 2 }}
spec:
  scaleTargetRef: { name: {{ $name }}-{{ $component }} }
  minReplicaCount: {{ $pool.replicas }}
  maxReplicaCount: {{ $pool.maxReplicas }}
  pollingInterval: 5
  triggers:
    - type: nats-jetstream
      metadata:
        natsServerMonitoringEndpoint: {{ $.Values.nats.monitoring | default (printf "%s-nats.%s.svc:8222" $name $.Release.Namespace) | quote }}
        account: {{ $access.account }}
        stream: {{ get $access.streams $pool.role }}
        consumer: {{ quote $pool.name }}
        # The lag counts jobs in hand too, so a pod with full slots is on target.
        lagThreshold: {{ quote $pool.slots }}
{{- else if eq $pool.scaling "hpa" }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {{- include "fusion.metadata" (list $ $component) | nindent 2 }}
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: {{ $name }}-{{ $component }} }
  minReplicas: {{ $pool.replicas }}
  maxReplicas: {{ $pool.maxReplicas }}
  metrics:
    - type: Resource
      resource: { name: cpu, target: { type: Utilization, averageUtilization: 70 } }
{{- end }}
{{- end }}
