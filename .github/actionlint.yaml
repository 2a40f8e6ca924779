self-hosted-runner:
  labels: [mqtls]
