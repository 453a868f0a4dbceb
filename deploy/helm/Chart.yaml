apiVersion: v2
name: fusion
description: Run coding agents in a gated, blind tournament, and ship the best of their work.
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.27.0-0"
