{{- if include "fusion.retains" . }}
{{- $own := include "fusion.settings" (list . .Values.retention) | fromYaml }}
apiVersion: batch/v1
kind: CronJob
metadata: {{- include "fusion.metadata" (list . "retention") | nindent 2 }}
spec:
  schedule: {{ quote $own.schedule }}
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 2
      # Or one that hangs would hold back all later ones.
      activeDeadlineSeconds: 21600
      template:
        metadata: {{- include "fusion.podMetadata" (list . "retention" $own dict) | nindent 10 }}
        spec:
          {{- include "fusion.pod" (list . "retention" $own) | nindent 10 }}
          restartPolicy: Never
          containers:
            - name: retention
              image: {{ include "fusion.image" . | quote }}
              args: [gc]
              {{- include "fusion.container" $own | nindent 14 }}
              env:
                - { name: FUSION_SERVER, value: "http://{{ include "fusion.name" . }}-lead:8080" }
                - name: FUSION_TOKEN
                  valueFrom: { secretKeyRef: { name: {{ include "fusion.secretName" (list . "retention") }}, key: FUSION_TOKEN } }
                {{- include "fusion.env" (list (dict "FUSION_HOME" "/tmp/fusion") $own) | indent 16 }}
              volumeMounts: {{- concat (list (dict "name" "tmp" "mountPath" "/tmp")) ($own.extraVolumeMounts | default list) | toYaml | nindent 16 }}
          volumes: {{- concat (list (dict "name" "tmp" "emptyDir" dict)) ($own.extraVolumes | default list) | toYaml | nindent 12 }}
{{- end }}
