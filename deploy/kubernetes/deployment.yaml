apiVersion: apps/v1
kind: Deployment
metadata:
  name: rumorwatch
  labels: {app.kubernetes.io/name: rumorwatch}
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: rumorwatch}
  # A new worker that refuses the stored state stops the rollout before an old one has gone.
  minReadySeconds: 15
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  template:
    metadata:
      labels: {app.kubernetes.io/name: rumorwatch}
    spec:
      # Or the Service would set RUMORWATCH_PORT=tcp://..., which a worker takes for its --port.
      enableServiceLinks: false
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: rumorwatch}
      containers:
        - name: worker
          image: rumorwatch
          envFrom:
            - configMapRef: {name: rumorwatch}
          ports:
            - {name: metrics, containerPort: 6066}
          # State is in memory, and a worker takes on that of one that fails. See docs/kafka.md#sizing.
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {memory: 2Gi}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 90
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 20
            timeoutSeconds: 10
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            - {name: kafka, mountPath: /etc/rumorwatch/kafka, readOnly: true}
      volumes:
        - name: tmp
          emptyDir: {sizeLimit: 256Mi}
        - name: kafka
          secret: {secretName: rumorwatch-kafka, defaultMode: 0440}
