# Needs a Secret named wolfram with the key auth-secret. docs/operations.md has an overlay to start from.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [deployment.yaml, service.yaml, disruption-budget.yaml, autoscaler.yaml]
labels:
  - pairs: { app.kubernetes.io/name: wolfram }
    includeSelectors: true
# Its name ends in a hash of its content, so a changed setting rolls the pods.
configMapGenerator:
  - name: wolfram
    literals:
      - KAFKA_BOOTSTRAP_SERVERS=kafka:9092
      - ADMIN_PORT=9090
      - AUTH_SECRET_FILE=/run/secrets/wolfram/auth-secret
      - SHUTDOWN_DELAY=5s
      - SHUTDOWN_TIMEOUT=25s
