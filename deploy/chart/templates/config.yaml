{{- $api := dict "listen" "0.0.0.0:8443" "tls" (dict "certFile" "/etc/fleetwright/tls/tls.crt" "keyFile" "/etc/fleetwright/tls/tls.key") }}
{{- $config := deepCopy .Values.config }}
{{- $_ := set $config "namespace" .Release.Namespace }}
{{- $_ := set $config "api" (merge $api (default dict $config.api)) }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace }}
data:
  fleetwright.yaml: {{ toYaml $config | quote }}
{{- if not .Values.tlsSecret }}
{{- $name := printf "%s-tls" .Release.Name }}
{{- $host := printf "%s.%s.svc" .Release.Name .Release.Namespace }}
{{- $made := genSelfSignedCert $host nil (list $host "localhost") 3650 }}
{{- $existing := (lookup "v1" "Secret" .Release.Namespace $name).data }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
type: kubernetes.io/tls
data: {{- default (dict "tls.crt" (b64enc $made.Cert) "tls.key" (b64enc $made.Key)) $existing | toYaml | nindent 2 }}
{{- end }}
