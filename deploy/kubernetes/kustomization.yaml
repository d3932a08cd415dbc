# Workers for a Kafka cluster that you already have. See docs/kafka.md#kubernetes.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [stateful-set.yaml, service.yaml, disruption-budget.yaml]

images:
  - {name: rumorwatch, newName: rumorwatch, newTag: local}

# The name of a generated map has a hash of its contents, so a change here restarts the workers.
configMapGenerator:
  - name: rumorwatch
    literals:
      - RUMORWATCH_BROKER=kafka:9093
      - RUMORWATCH_PREFIX=rumorwatch
      - RUMORWATCH_SASL_MECHANISM=SCRAM-SHA-512
      - RUMORWATCH_SASL_USERNAME=rumorwatch
      - RUMORWATCH_SASL_PASSWORD_FILE=/etc/rumorwatch/kafka/password
