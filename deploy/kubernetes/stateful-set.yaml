apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: rumorwatch
  labels: {app.kubernetes.io/name: rumorwatch}
spec:
  replicas: 2
  serviceName: rumorwatch
  # A worker that rebuilds its store is not ready for many minutes, and the others must not wait for it to start.
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/name: rumorwatch}
  # A new worker that refuses the stored state stops the rollout before the next old one has gone.
  minReadySeconds: 15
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
        fsGroupChangePolicy: OnRootMismatch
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
          # Memory is a bounded cache of the state on the volume. See docs/kafka.md#sizing.
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {memory: 2Gi}
          # /healthz answers 200 during a rebuild, however long it takes. Only /readyz waits for it.
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 300
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 20
            timeoutSeconds: 10
            failureThreshold: 15
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: state, mountPath: /var/lib/rumorwatch}
            - {name: tmp, mountPath: /tmp}
            - {name: kafka, mountPath: /etc/rumorwatch/kafka, readOnly: true}
      volumes:
        - name: tmp
          emptyDir: {sizeLimit: 256Mi}
        - name: kafka
          secret: {secretName: rumorwatch-kafka, defaultMode: 0440}
  volumeClaimTemplates:
    - metadata: {name: state}
      spec:
        accessModes: [ReadWriteOnce]
        # With its standby replicas, each of two workers holds all the state. Five days of 120 events a second take
        # up to 21 GB, at 400 bytes an event. The rest is for compaction and for busy days.
        resources:
          requests: {storage: 40Gi}
