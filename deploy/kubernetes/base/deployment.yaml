apiVersion: apps/v1
kind: Deployment
metadata:
  name: wolfram
spec:
  # The autoscaler owns `replicas`.
  minReadySeconds: 5
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 25% }
  template:
    spec:
      # Above SHUTDOWN_TIMEOUT. The service waits for routers by itself, so it needs no preStop hook.
      terminationGracePeriodSeconds: 30
      # A Service named http or admin would otherwise set HTTP_PORT or ADMIN_PORT to a URL.
      enableServiceLinks: false
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: wolfram }
      containers:
        - name: wolfram
          image: wolfram:0.1.0
          ports:
            - { name: http, containerPort: 8080 }
            - { name: admin, containerPort: 9090 }
          envFrom:
            - configMapRef: { name: wolfram }
          volumeMounts:
            - { name: secrets, mountPath: /run/secrets/wolfram, readOnly: true }
          # Only readiness looks at Kafka: an outage must not restart the pods.
          startupProbe:
            httpGet: { path: /health/live, port: admin }
            periodSeconds: 1
            failureThreshold: 30
          livenessProbe:
            httpGet: { path: /health/live, port: admin }
            periodSeconds: 10
            timeoutSeconds: 3
          readinessProbe:
            httpGet: { path: /health/ready, port: admin }
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 2
          # Memory covers overload at the default INGEST_MAX_INFLIGHT_BYTES. The CPU limit sets the number of threads.
          resources:
            requests: { cpu: "1", memory: 256Mi }
            limits: { cpu: "2", memory: 384Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          terminationMessagePolicy: FallbackToLogsOnError
      volumes:
        - name: secrets
          secret: { secretName: wolfram }
