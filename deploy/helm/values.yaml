# See docs/deployment.md. As they stand, these values are a trial: one NATS and one MinIO inside the release.

# Built from deploy/Dockerfile and pushed to your registry. Empty is fusion:VERSION.
image: ""
# Names of the Secrets that let nodes pull your images.
imagePullSecrets: []
# Labels for every object.
commonLabels: {}

# The operator's fusion.toml: agents, judges and [server]. Pass it with --set-file config=fusion.toml.
config: ""
# Files beside it, by name, such as those that [prompts] points to. No worker gets these, or the config.
configFiles: {}

# From here to `cacheMb`, values are for every pod. `lead`, a pool, `poolDefaults`, `provision` and `retention` take them
# too: there a map is merged with the one here, and a list is added to it.

# Always, IfNotPresent or Never. Empty leaves it to Kubernetes.
imagePullPolicy: ""
podAnnotations: {}
podLabels: {}
# Over what `restricted` Pod Security asks. Without a runAsUser, the image or the cluster chooses the user.
podSecurityContext: {}
priorityClassName: ""
nodeSelector: {}
affinity: {}
tolerations: []
# The bundled servers get none of the next five.
# Plain variables: OTEL_*, proxies, FUSION_LOG_LEVEL.
env: {}
# Variables in Kubernetes' own form, for those with a valueFrom.
extraEnv: []
# Agents and checks can read what is mounted under /etc or /usr. Mount secrets under /run.
extraVolumes: []
extraVolumeMounts: []
# The cap on a pod's cache, in MB. It is lowered to half of the pod's `disk`.
cacheMb: 4096

serviceAccount:
  # Whether the chart makes the accounts.
  create: true
  # The account that pods share. Empty is the release's name, or `default` if none is made.
  name: ""
  annotations: {}
  # Accounts of their own, each with a `name` and `annotations`, for provision, lead, candidate-runner, gate, judge and
  # integrator. Put a workload identity here: on the shared account it would let a judge read what the lead can.
  roles: {}

# The lead's Service.
service:
  type: ClusterIP
  annotations: {}

# A way to the lead from outside. Let it pass large uploads, and event streams without buffering.
ingress:
  enabled: false
  host: ""
  className: ""
  annotations: {}
  # The Secret with the host's certificate.
  tlsSecret: ""

lead:
  # Leads share the work and need no leader.
  replicas: 2
  # Secrets whose keys become variables: tokens and the OIDC client's secret. Never a model's key.
  secrets: []
  # The most disk for cached bases, and as much again for uploads on their way to the store.
  disk: 10Gi
  # The container's requests and limits.
  resources:
    requests: { cpu: 250m, memory: 512Mi }
    limits: { memory: 2Gi }

# The Job that makes the streams and buckets.
provision:
  # How long a dead worker holds a job.
  leaseSeconds: 30
  resources: { requests: { cpu: 100m, memory: 128Mi }, limits: { memory: 512Mi } }

# A CronJob runs `fusion gc`, if `days` here or the config's `retention_days` is set.
retention:
  # In place of the config's `[server] retention_days`. 0 leaves it to the config.
  days: 0
  schedule: "17 3 * * *"
  resources: { requests: { cpu: 100m, memory: 128Mi }, limits: { memory: 512Mi } }

# A Deployment for each role and pool. A pool takes any key of poolDefaults, and also `secrets`: names of Secrets whose
# keys become its variables. Give a model's key only to the pools that call that model, and never to a gate.
pools:
  candidate-runner:
    default: { slots: 4 }
  gate:
    default: { slots: 2 }
  judge:
    default: { slots: 8, resources: { requests: { cpu: 100m, memory: 512Mi }, limits: { memory: 2Gi } } }
  integrator:
    default: { slots: 4 }

poolDefaults:
  # An image with the pool's agents and toolchains. Empty is `image`.
  image: ""
  # Jobs that one pod does at once.
  slots: 2
  # fixed, hpa (on CPU) or keda (on the queue's lag; KEDA must be installed).
  scaling: fixed
  # How many pods; with hpa or keda, the fewest. keda can scale from 0.
  replicas: 1
  # The most pods, with hpa or keda.
  maxReplicas: 10
  # How long a stopping pod may take to finish its jobs. Keep it above the longest job's timeout.
  drainSeconds: 3600
  # landlock, bubblewrap or degraded. `restricted` Pod Security blocks bubblewrap.
  sandbox: landlock
  # A RuntimeClass that puts another wall between agents and the node, such as Kata's.
  runtimeClassName: ""
  # The most disk for checkouts and caches.
  disk: 20Gi
  # The container's requests and limits. Its commands share the memory limit, less 512Mi for the worker.
  resources:
    requests: { cpu: "1", memory: 2Gi }
    limits: { memory: 8Gi }
  # As in a pod's spec. The lead takes this and runtimeClassName too.
  topologySpreadConstraints: []

# Set this to false with Argo CD or `helm template`, which cannot keep a generated Secret. See deploy/gitops.yaml.
generateSecrets: true

# Secrets of your own. One that is left empty is generated at install, kept on upgrade, and left behind on uninstall.
existingSecrets:
  # FUSION_SEAL_KEY, FUSION_SIGNING_KEY and, if you want them, FUSION_TOKEN with all roles and FUSION_SEAL_KEYS_EARLIER.
  # Only the lead gets it.
  keys: ""
  # FUSION_TOKEN, for the CronJob.
  retention: ""
  # Each of the rest: FUSION_NATS_PASSWORD, FUSION_S3_SECRET_KEY and, if it is not fusion-NAME, FUSION_S3_ACCESS_KEY.
  # With workload identity, leave both S3 keys out.
  provision: ""
  lead: ""
  candidate-runner: ""
  gate: ""
  judge: ""
  integrator: ""

nats:
  # Your own NATS, with the accounts of `fusion provision --print nats`. Empty runs one in the release.
  url: ""
  # Copies of each stream: 3 on a cluster.
  streamReplicas: 1
  # A Secret with ca.crt, the authority to trust. It makes TLS a must.
  tlsSecret: ""
  # Also present that Secret's tls.crt and tls.key.
  clientCertificate: false
  # HOST:PORT of your NATS's monitoring endpoint, which KEDA reads. On a cluster, name the headless Service.
  monitoring: ""
  # The bundled server's image.
  image: nats:2.15.1-alpine
  # The bundled server's volume.
  storage: 10Gi
  # Its StorageClass. Empty is the cluster's default.
  storageClass: ""
  # The bundled server's requests and limits.
  resources: { requests: { cpu: 100m, memory: 256Mi }, limits: { memory: 1Gi } }
  # Its image names no user but root. Set this to null where the cluster assigns ids, as OpenShift does.
  podSecurityContext: { runAsUser: 10001, runAsGroup: 10001, fsGroup: 10001, fsGroupChangePolicy: OnRootMismatch }

s3:
  # Your own S3, as https://HOST. Empty runs a MinIO in the release.
  url: ""
  # The region that requests are signed for.
  region: us-east-1
  # Put before each bucket's name.
  prefix: fusion-
  # Create each service's user and policy, which only MinIO allows. Elsewhere, use `fusion provision --print SERVICE`.
  createUsers: true
  # A Secret with ca.crt, the authority to trust.
  tlsSecret: ""
  # The bundled server's image: MinIO's maintained fork.
  image: pgsty/silo:RELEASE.2026-11-12T00-00-00Z
  # The bundled server's volume.
  storage: 50Gi
  # Its StorageClass. Empty is the cluster's default.
  storageClass: ""
  # The bundled server's requests and limits.
  resources: { requests: { cpu: 100m, memory: 512Mi }, limits: { memory: 2Gi } }
  # Its image names no user but root. Set this to null where the cluster assigns ids, as OpenShift does.
  podSecurityContext: { runAsUser: 10001, runAsGroup: 10001, fsGroup: 10001, fsGroupChangePolicy: OnRootMismatch }

networkPolicy:
  # Each role may reach what it needs: see docs/deployment.md. Nothing but Prometheus may reach a worker.
  enabled: true
  # NetworkPolicy peers that may reach the lead. Empty is anybody.
  leadFrom: []
  # NetworkPolicy egress rules for every pod, for what has a private address: your NATS, S3 or collector.
  egress: []
  # The same by role: provision, lead, candidate-runner, gate, judge or integrator. For an issuer or a package mirror.
  roleEgress: {}
  # Where KEDA runs. Only it may read the bundled NATS's monitoring port, which has no authentication.
  kedaNamespace: keda

monitoring:
  # Monitors and alert rules for the Prometheus Operator, and a dashboard for Grafana. See docs/telemetry.md.
  enabled: false
  # Where Prometheus runs. The network policy lets only that namespace read the metrics.
  namespace: monitoring
  # How often it scrapes.
  interval: 30s
  # Labels by which your Prometheus selects monitors and rules, such as `release`.
  labels: {}
  # Labels by which Grafana's sidecar finds the dashboard.
  dashboardLabels: { grafana_dashboard: "1" }
