# Fusion on one Docker host. See docs/deployment.md.
#
#   deploy/make-env.sh && docker compose up --build --detach --scale judge=3
#
# No password has a default: agents run on this network, and must not be able to guess one.
name: fusion

x-service: &service
  build: &build { context: ., dockerfile: deploy/Dockerfile, target: services }
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  depends_on:
    provision: { condition: service_completed_successfully }
  healthcheck:
    test: [CMD, curl, --fail, --silent, "http://127.0.0.1:8080/readyz"]
    interval: 10s

x-worker: &worker
  <<: *service
  stop_grace_period: 1h # a worker finishes its jobs first; `docker compose down --timeout 0` does not wait

x-agents: &agents
  <<: *worker
  build: { <<: *build, target: agents }
  env_file:
    - { path: .env.agents, required: false } # the agents' keys
    - &setup { path: .env.setup, required: false } # what `gate.env` may name

x-config: &config "${FUSION_OPERATOR_CONFIG:-./deploy/fusion.toml}:/etc/fusion/fusion.toml:ro"

x-servers: &servers
  FUSION_NATS_URL: nats://nats:4222
  FUSION_S3_URL: http://minio:9000

x-environment: &environment
  <<: *servers
  FUSION_SANDBOX: ${FUSION_SANDBOX:-landlock} # Docker's default profile blocks bubblewrap
  OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: http://jaeger:4318/v1/traces

services:
  lead:
    <<: *service
    entrypoint: [tini, --, /opt/fusion/bin/python, -P, -m, fusion_lead]
    command: [--config, /etc/fusion/fusion.toml, --host, 0.0.0.0, --port, "8080"]
    ports: ["127.0.0.1:${FUSION_PORT:-8080}:8080"]
    volumes: [*config]
    env_file:
      - { path: .env.lead, required: false } # the tokens that [server.tokens] names
    environment:
      <<: *environment
      FUSION_NATS_PASSWORD: &nats-lead ${FUSION_NATS_PASSWORD_LEAD:?run deploy/make-env.sh}
      FUSION_S3_SECRET_KEY: &s3-lead ${FUSION_S3_SECRET_KEY_LEAD:?run deploy/make-env.sh}
      FUSION_SEAL_KEY: ${FUSION_SEAL_KEY:?run deploy/make-env.sh}
      FUSION_SIGNING_KEY: ${FUSION_SIGNING_KEY:?run deploy/make-env.sh}
      FUSION_TOKEN: ${FUSION_TOKEN:?run deploy/make-env.sh}

  candidate-runner:
    <<: *agents
    entrypoint: [tini, --, /opt/fusion/bin/python, -P, -m, fusion_candidate_runner]
    command: [--host, 0.0.0.0, --port, "8080"]
    environment:
      <<: *environment
      FUSION_NATS_PASSWORD: &nats-runner ${FUSION_NATS_PASSWORD_CANDIDATE_RUNNER:?run deploy/make-env.sh}
      FUSION_S3_SECRET_KEY: &s3-runner ${FUSION_S3_SECRET_KEY_CANDIDATE_RUNNER:?run deploy/make-env.sh}

  gate:
    <<: *worker
    build: { <<: *build, target: gate }
    entrypoint: [tini, --, /opt/fusion/bin/python, -P, -m, fusion_gate]
    command: [--host, 0.0.0.0, --port, "8080"]
    env_file: [*setup]
    environment:
      <<: *environment
      FUSION_NATS_PASSWORD: &nats-gate ${FUSION_NATS_PASSWORD_GATE:?run deploy/make-env.sh}
      FUSION_S3_SECRET_KEY: &s3-gate ${FUSION_S3_SECRET_KEY_GATE:?run deploy/make-env.sh}

  judge:
    <<: *worker
    entrypoint: [tini, --, /opt/fusion/bin/python, -P, -m, fusion_judge]
    command: [--host, 0.0.0.0, --port, "8080"]
    env_file:
      - { path: .env.judges, required: false } # the judges' keys
    environment:
      <<: *environment
      FUSION_NATS_PASSWORD: &nats-judge ${FUSION_NATS_PASSWORD_JUDGE:?run deploy/make-env.sh}
      FUSION_S3_SECRET_KEY: &s3-judge ${FUSION_S3_SECRET_KEY_JUDGE:?run deploy/make-env.sh}

  integrator:
    <<: *agents
    entrypoint: [tini, --, /opt/fusion/bin/python, -P, -m, fusion_integrator]
    command: [--host, 0.0.0.0, --port, "8080"]
    environment:
      <<: *environment
      FUSION_NATS_PASSWORD: &nats-integrator ${FUSION_NATS_PASSWORD_INTEGRATOR:?run deploy/make-env.sh}
      FUSION_S3_SECRET_KEY: &s3-integrator ${FUSION_S3_SECRET_KEY_INTEGRATOR:?run deploy/make-env.sh}

  provision:
    <<: *service
    command: [provision, --config, /etc/fusion/fusion.toml, --s3-users]
    restart: "no"
    depends_on: [nats, minio]
    healthcheck: { disable: true }
    volumes: [*config]
    environment:
      <<: *servers
      FUSION_NATS_PASSWORD: &nats-provision ${FUSION_NATS_PASSWORD_PROVISION:?run deploy/make-env.sh}
      FUSION_S3_ACCESS_KEY: &s3-administrator fusion-provision
      FUSION_S3_SECRET_KEY: &s3-provision ${FUSION_S3_SECRET_KEY_PROVISION:?run deploy/make-env.sh}
      FUSION_S3_SECRET_KEY_LEAD: *s3-lead
      FUSION_S3_SECRET_KEY_CANDIDATE_RUNNER: *s3-runner
      FUSION_S3_SECRET_KEY_GATE: *s3-gate
      FUSION_S3_SECRET_KEY_JUDGE: *s3-judge
      FUSION_S3_SECRET_KEY_INTEGRATOR: *s3-integrator

  nats:
    image: ${NATS_IMAGE:-nats:2.15.1-alpine}
    command: [--config, /etc/nats/nats.conf, --store_dir, /data, --addr, 0.0.0.0, --port, "4222"]
    restart: unless-stopped
    expose: [4222]
    volumes: ["./deploy/helm/files/nats.conf:/etc/nats/nats.conf:ro", "nats:/data"]
    environment:
      FUSION_NATS_PASSWORD_PROVISION: *nats-provision
      FUSION_NATS_PASSWORD_LEAD: *nats-lead
      FUSION_NATS_PASSWORD_CANDIDATE_RUNNER: *nats-runner
      FUSION_NATS_PASSWORD_GATE: *nats-gate
      FUSION_NATS_PASSWORD_JUDGE: *nats-judge
      FUSION_NATS_PASSWORD_INTEGRATOR: *nats-integrator

  minio:
    image: ${MINIO_IMAGE:-pgsty/silo:RELEASE.2026-11-12T00-00-00Z} # MinIO's maintained fork
    command: [server, /data, --address, "0.0.0.0:9000"]
    restart: unless-stopped
    expose: [9000]
    volumes: ["minio:/data"]
    environment:
      MINIO_ROOT_USER: *s3-administrator
      MINIO_ROOT_PASSWORD: *s3-provision
      MINIO_BROWSER: "off"
      MINIO_UPDATE: "off"

  jaeger:
    image: ${JAEGER_IMAGE:-jaegertracing/jaeger:2.19.0}
    restart: unless-stopped
    expose: [4318]
    ports: ["127.0.0.1:16686:16686"]

volumes:
  nats:
  minio:
