# Values for production, to copy and edit:
#   helm upgrade --install fusion deploy/helm -f production.yaml --set-file config=fusion.toml --wait
image: registry.example.com/fusion:VERSION

env:
  OTEL_EXPORTER_OTLP_ENDPOINT: http://collector.observability:4318

nats:
  url: tls://nats.nats:4222
  streamReplicas: 3
  tlsSecret: nats-ca
  monitoring: nats-headless.nats.svc:8222 # KEDA dials each pod under this name

s3:
  url: https://s3.example.com
  prefix: example-fusion-
  createUsers: false

ingress:
  enabled: true
  host: fusion.example.com
  tlsSecret: fusion-tls

retention:
  days: 90

generateSecrets: false
existingSecrets:
  keys: fusion-keys
  retention: fusion-retention
  provision: fusion-provision
  lead: fusion-lead
  candidate-runner: fusion-candidate-runner
  gate: fusion-gate
  judge: fusion-judge
  integrator: fusion-integrator

poolDefaults:
  scaling: keda
  runtimeClassName: kata

pools:
  candidate-runner:
    default: { image: "registry.example.com/fusion-agents:VERSION", secrets: [agent-keys] }
  integrator:
    default: { image: "registry.example.com/fusion-agents:VERSION", secrets: [agent-keys], replicas: 0 }
  judge:
    default: { secrets: [judge-keys], maxReplicas: 30 }
  gate:
    default: { image: "registry.example.com/fusion-gate:VERSION" }
    java: { image: "registry.example.com/fusion-java:VERSION", replicas: 0 }

networkPolicy:
  leadFrom:
    - namespaceSelector: { matchLabels: { kubernetes.io/metadata.name: ingress } }
  egress:
    - to: [{ namespaceSelector: { matchLabels: { kubernetes.io/metadata.name: nats } } }]
      ports: [{ port: 4222 }]
    - to: [{ namespaceSelector: { matchLabels: { kubernetes.io/metadata.name: observability } } }]
      ports: [{ port: 4318 }]
