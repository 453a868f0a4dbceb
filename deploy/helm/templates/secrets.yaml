{{- range $user, $existing := .Values.existingSecrets }}{{ if not $existing }}
{{- $keys := list "FUSION_NATS_PASSWORD" "FUSION_S3_SECRET_KEY" }}
{{- if eq $user "keys" }}{{ $keys = list "FUSION_SEAL_KEY" "FUSION_SIGNING_KEY" "FUSION_TOKEN" }}{{ end }}
{{- $kept := (lookup "v1" "Secret" $.Release.Namespace (printf "%s-%s" (include "fusion.name" $) $user)).data | default dict }}
---
apiVersion: v1
kind: Secret
metadata: {{- include "fusion.metadata" (list $ $user) | nindent 2 }}
  annotations:
    helm.sh/resource-policy: keep # as the servers' volumes are, whose runs need these keys
data:
  {{- range $keys }}
  {{- /* NATS parses a password, so it begins with a letter. */}}
  {{ . }}: {{ get $kept . | default (printf "k%s" (randAlphaNum 39) | b64enc) | quote }}
  {{- end }}
{{- end }}{{ end }}
