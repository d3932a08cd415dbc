apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: rumorwatch
  labels: {app.kubernetes.io/name: rumorwatch}
spec:
  maxUnavailable: 1
  # While the broker is away no worker is ready, which must not block the draining of nodes.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: rumorwatch}
