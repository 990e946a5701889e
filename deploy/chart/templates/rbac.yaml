{{- $cluster := .Values.extraRules }}
{{- $own := list }}
{{- range $part := prepend (keys .Values.config | sortAlpha) "core" }}
{{- $rules := $.Files.Get (printf "rules/%s.yaml" $part) | fromYaml }}
{{- $cluster = concat $cluster (default list $rules.cluster) }}
{{- $own = concat $own (default list $rules.namespace) }}
{{- end }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace }}
{{- range $kind, $rules := dict "ClusterRole" $cluster "Role" $own }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ $.Release.Name }}
  {{- if eq $kind "Role" }}
  namespace: {{ $.Release.Namespace }}
  {{- end }}
rules: {{- toYaml $rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ $.Release.Name }}
  {{- if eq $kind "Role" }}
  namespace: {{ $.Release.Namespace }}
  {{- end }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $.Release.Name }} }
subjects:
  - { kind: ServiceAccount, name: {{ $.Release.Name }}, namespace: {{ $.Release.Namespace }} }
{{- end }}
