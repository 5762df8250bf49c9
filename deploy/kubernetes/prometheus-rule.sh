#!/usr/bin/env bash
# Prints the alert rules as a PrometheusRule, to pipe into `kubectl apply -f -`.
set -euo pipefail
cat <<HEAD
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: wolfram
  labels: { app.kubernetes.io/name: wolfram }
spec:
HEAD
sed 's/^/  /' "$(dirname "$0")/../prometheus/alerts.yml"
