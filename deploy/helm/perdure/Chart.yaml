apiVersion: v2
name: perdure
description: Durable tool-using agents, as stateless servers and workers on your PostgreSQL.
type: application
version: 0.1.0
appVersion: 0.1.0
# The preStop sleep action is on by default from 1.30.
kubeVersion: '>=1.30.0-0'
keywords: [agents, durable-execution]
