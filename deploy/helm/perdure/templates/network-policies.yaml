{{- with .Values.networkPolicy }}
{{- if .enabled }}
---
# For every Pod of the release. The kubelet's probes come from the node, which no policy blocks.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "perdure.metadata" (list $ "") | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "perdure.selector" (list $ "") | nindent 6 }}
  policyTypes: [Ingress{{ if .egress.enabled }}, Egress{{ end }}]
  {{- with .scrapers }}
  ingress:
    - ports: [{ port: 7700 }]
      from: {{- toYaml . | nindent 8 }}
  {{- end }}
  {{- if .egress.enabled }}
  egress:
    - ports: [{ port: 53, protocol: UDP }, { port: 53, protocol: TCP }]
    - ports: [{ port: {{ .egress.databasePort }} }]
      to: {{- toYaml .egress.database | nindent 8 }}
    {{- if .egress.publicHttps }}
    - ports: [{ port: 443 }]
      to:
        - ipBlock:
            cidr: 0.0.0.0/0
            except: [10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]
        - ipBlock: { cidr: '2000::/3' }
    {{- end }}
    {{- with .egress.rules }}{{ toYaml . | nindent 4 }}{{ end }}
  {{- end }}
{{- if and .egress.enabled $.Values.sandboxes.enabled }}
---
# Workers start and enter sandboxes through the API server, whose address is private and differs in every cluster.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "perdure.metadata" (list $ "worker") | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "perdure.selector" (list $ "worker") | nindent 6 }}
  policyTypes: [Egress]
  egress:
    - ports:
        {{- range .egress.apiServerPorts | default (list 443 6443) }}
        - port: {{ . }}
        {{- end }}
      {{- with .egress.apiServer }}
      to: {{- toYaml . | nindent 8 }}
      {{- end }}
{{- end }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "perdure.metadata" (list $ "server") | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "perdure.selector" (list $ "server") | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{ port: 7700 }]
      {{- with .clients }}
      from: {{- toYaml . | nindent 8 }}
      {{- end }}
{{- end }}
{{- end }}
