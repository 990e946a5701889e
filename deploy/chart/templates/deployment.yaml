{{- $labels := dict "app.kubernetes.io/name" "fleetwright" "app.kubernetes.io/instance" .Release.Name | toJson }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace }}
  labels: {{ $labels }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {{ $labels }}
  template:
    metadata:
      labels: {{ $labels }}
      annotations:
        fleetwright.io/config-hash: {{ toJson .Values.config | sha256sum }}
    spec:
      serviceAccountName: {{ .Release.Name }}
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{ $labels }}
      containers:
        - name: fleetwright
          image: {{ required "set image to the one that you built from the Dockerfile" .Values.image | quote }}
          args: [run, --config, /etc/fleetwright/config/fleetwright.yaml]
          env:
            - name: TEMPORAL_ADDRESS
              value: {{ required "set temporal.address" .Values.temporal.address | quote }}
            - name: TEMPORAL_NAMESPACE
              value: {{ .Values.temporal.namespace | quote }}
          {{- with .Values.temporal.envSecret }}
          envFrom:
            - secretRef: { name: {{ quote . }} }
          {{- end }}
          ports:
            - { name: https, containerPort: 8443 }
          startupProbe:
            httpGet: { path: /healthz, port: https, scheme: HTTPS }
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: { path: /healthz, port: https, scheme: HTTPS }
            timeoutSeconds: 10
          readinessProbe:
            httpGet: { path: /readyz, port: https, scheme: HTTPS }
            timeoutSeconds: 5
          resources: {{ toJson .Values.resources }}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
            seccompProfile: { type: RuntimeDefault }
          volumeMounts:
            - { name: config, mountPath: /etc/fleetwright/config }
            - { name: tls, mountPath: /etc/fleetwright/tls }
      volumes:
        - name: config
          configMap: { name: {{ .Release.Name }} }
        - name: tls
          secret: { secretName: {{ default (printf "%s-tls" .Release.Name) .Values.tlsSecret | quote }} }
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace }}
  labels: {{ $labels }}
spec:
  selector: {{ $labels }}
  ports:
    - { name: https, port: 443, targetPort: https }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{ $labels }}
