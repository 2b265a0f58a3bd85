# Turns on every part of the chart that needs no custom resource.
image: { repository: example/agents, tag: "1", pullSecrets: [registry] }
database: { url: "postgres://perdure:secret@db/perdure" }
firstKey: { value: only-for-rendering-the-chart-in-tests, tenant: acme }
env: [{ name: MODEL, value: compat/m }]
envFrom: [{ secretRef: { name: provider-keys } }]
secretEnv: { TOKEN: "a: 'b'\n{{ c }}" }
volumes: [{ name: ca, secret: { secretName: ca } }]
volumeMounts: [{ name: ca, mountPath: /etc/ca }]
server: &placed
  args: [--tenant=acme]
  disruptionBudget: { maxUnavailable: 25% }
  podAnnotations: { a: b }
  podLabels: { team: support }
  nodeSelector: { pool: agents }
  tolerations: [{ key: spot, operator: Exists }]
  affinity:
    podAntiAffinity:
      preferredDuringSchedulingIgnoredDuringExecution:
        - { weight: 1, podAffinityTerm: { topologyKey: rack, labelSelector: {} } }
  topologySpreadConstraints: [{ topologyKey: rack, maxSkew: 1, whenUnsatisfiable: DoNotSchedule, labelSelector: {} }]
  priorityClassName: high
worker: *placed
autoscaling:
  mode: hpa
  hpa: { selector: { release: perdure } }
  keda: { prometheusUrl: "http://prometheus:9090", authentication: prometheus }
service: { type: LoadBalancer, annotations: { a: b } }
ingress: { enabled: true, className: traefik, host: agents.example.com, tlsSecret: tls, annotations: { a: b } }
networkPolicy:
  clients: [{ podSelector: {} }]
  egress:
    enabled: true
    database: [{ ipBlock: { cidr: 10.0.5.0/24 } }]
    rules: [{ to: [{ podSelector: { matchLabels: { app: search } } }] }]
serviceAccount: { name: agents, annotations: { a: b }, mountToken: true }
