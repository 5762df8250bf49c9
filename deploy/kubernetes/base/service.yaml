apiVersion: v1
kind: Service
metadata:
  name: wolfram
spec:
  ports:
    - { name: http, port: 8080, targetPort: http }
---
# These routes need no token, so they have a Service of their own, which exposing the first does not expose.
apiVersion: v1
kind: Service
metadata:
  name: wolfram-admin
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  ports:
    - { name: admin, port: 9090, targetPort: admin }
