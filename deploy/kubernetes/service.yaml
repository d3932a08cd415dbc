# It names the StatefulSet's pods, and lets Prometheus find them, above all those that are not ready.
apiVersion: v1
kind: Service
metadata:
  name: rumorwatch
  labels: {app.kubernetes.io/name: rumorwatch}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: rumorwatch}
  ports:
    - {name: metrics, port: 6066, targetPort: metrics}
