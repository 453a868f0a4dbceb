# From the repository's root:
#   docker build -f deploy/Dockerfile -t fusion:VERSION .
#   docker build -f deploy/Dockerfile -t fusion-agents:VERSION --target agents .
#   docker build -f deploy/Dockerfile -t fusion-gate:VERSION --target gate .
ARG PYTHON_IMAGE=python:3.11-slim-trixie

FROM ${PYTHON_IMAGE} AS source
WORKDIR /src
COPY pyproject.toml constraints.txt README.md ./
COPY contracts contracts
COPY services services
# An environment of its own, so that no check passes on a library that only Fusion installed.
RUN python -m venv /opt/fusion

FROM source AS build
RUN /opt/fusion/bin/pip install --no-cache-dir -c constraints.txt .

FROM source AS build-gate
RUN /opt/fusion/bin/pip install --no-cache-dir "pip>=25.1" \
    && /opt/fusion/bin/pip install --no-cache-dir -c constraints.txt --group gate \
    && /opt/fusion/bin/pip install --no-cache-dir --no-deps .

FROM ${PYTHON_IMAGE} AS base
RUN apt-get update \
    && apt-get install --yes --no-install-recommends bubblewrap ca-certificates curl git make tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --create-home fusion \
    && install -d -o fusion -g fusion -m 700 /var/lib/fusion \
    && ln -s /opt/fusion/bin/fusion /usr/local/bin/fusion
ENV FUSION_HOME=/var/lib/fusion
EXPOSE 8080
# tini reaps what agents leave behind, and passes SIGTERM on so that a worker drains.
ENTRYPOINT ["tini", "--", "fusion"]

# For candidate-runners and integrators, and for judges of the kinds claude-code and codex.
FROM base AS agents
ARG AGENTS="@anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.3"
RUN apt-get update \
    && apt-get install --yes --no-install-recommends nodejs npm \
    && npm install --global --cache /tmp/npm ${AGENTS} \
    && rm -rf /var/lib/apt/lists/* /tmp/npm
# Last, so that a new Fusion does not install the agents again.
COPY --from=build /opt/fusion /opt/fusion
USER 10001:10001

# For gates, which run entries' code: it has no model SDK and no web framework.
FROM base AS gate
COPY --from=build-gate /opt/fusion /opt/fusion
USER 10001:10001
ENTRYPOINT ["tini", "--", "/opt/fusion/bin/python", "-P", "-m", "fusion_gate"]

FROM base AS services
COPY --from=build /opt/fusion /opt/fusion
USER 10001:10001
