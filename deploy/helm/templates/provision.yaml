{{- /*
Not a hook. Before the release there is no bundled server to provision, and after it `--wait` would be waiting for pods
that are not ready until this has run. A Job cannot be changed, so each revision and each change of values names a new one.
*/}}
{{- $access := .Files.Get "files/access.yaml" | fromYaml }}
{{- $self := list . "provision" }}
{{- $own := include "fusion.settings" (list . (merge (dict "disk" "64Mi") .Values.provision)) | fromYaml }}
{{- $suffix := list .Release.Revision .Chart.Version .Values | toJson | sha256sum | trunc 8 }}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "fusion.name" . }}-provision-{{ $suffix }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "fusion.labels" $self | nindent 4 }}
spec:
  template:
    metadata:
      {{- include "fusion.podMetadata" (list . "provision" $own dict) | nindent 6 }}
    spec:
      {{- include "fusion.pod" (list . "provision" $own) | nindent 6 }}
      restartPolicy: Never
      containers:
        - name: provision
          image: {{ include "fusion.image" . | quote }}
          args:
            - provision
            - --config
            - /etc/fusion/fusion.toml
            - --replicas={{ .Values.nats.streamReplicas }}
            - --lease={{ .Values.provision.leaseSeconds | default 30 }}
            {{- range include "fusion.pools" . | fromYaml }}
            - --pool={{ .role }}={{ .name }}
            {{- end }}
            {{- if .Values.s3.createUsers }}
            - --s3-users
            {{- end }}
          {{- include "fusion.container" $own | nindent 10 }}
          env:
            {{- include "fusion.serverEnv" $self | nindent 12 }}
            {{- if .Values.s3.createUsers }}{{ range $service, $variable := $access.s3SecretKeys }}
            - name: {{ $variable }}
              valueFrom: { secretKeyRef: { name: {{ include "fusion.secretName" (list $ $service) }}, key: FUSION_S3_SECRET_KEY } }
            {{- end }}{{ end }}
            {{- include "fusion.env" (list dict $own) | indent 12 }}
          volumeMounts:
            {{- include "fusion.mounts" (list . $own) | nindent 12 }}
            - { name: config, mountPath: /etc/fusion, readOnly: true }
      volumes:
        {{- include "fusion.volumes" (list . $own) | nindent 8 }}
        - { name: config, configMap: { name: {{ include "fusion.name" . }}-config } }
