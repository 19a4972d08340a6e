apiVersion: apps/v1
kind: DaemonSet
metadata: {name: outgate-agent, namespace: {{ quote .Release.Namespace }}}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: outgate-agent}
  # A node's pods keep their flows while its agent is replaced. It must never have two.
  updateStrategy:
    rollingUpdate: {maxUnavailable: 10%, maxSurge: 0}
  template:
    metadata:
      labels: {app.kubernetes.io/name: outgate-agent}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: {{ quote .Values.metricsPort }}}
    spec:
      serviceAccountName: outgate-agent
      priorityClassName: system-node-critical
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      # systemd takes orders only from a process that it can see.
      hostPID: true
      initContainers:
        - name: install
          image: {{ include "outgate.image" . | quote }}
          command: [outgate-node, install]
          terminationMessagePolicy: FallbackToLogsOnError
          env:
            - {name: CONTAINERD, value: {{ quote .Values.containerd.program }}}
            - {name: CONFIG, value: {{ quote .Values.containerd.config }}}
            - {name: RESTART, value: {{ quote .Values.containerd.restart }}}
            - {name: CNI_BIN, value: {{ quote .Values.cni.bin }}}
            - {name: CNI_CONF, value: {{ quote .Values.cni.conf }}}
            - name: PLUGIN_KEYS
              value: {{ toJson .Values.cni.keys | trimPrefix "{" | trimSuffix "}" | quote }}
          securityContext:
            capabilities: {drop: [ALL], add: [SYS_CHROOT, DAC_OVERRIDE, CHOWN, FOWNER]}
            runAsUser: 0
            appArmorProfile: {type: Unconfined}
            seLinuxOptions: {type: spc_t}
          volumeMounts:
            - {name: node, mountPath: /node}
      containers:
        - name: agent
          image: {{ include "outgate.image" . | quote }}
          args:
            - agent
            - --node=$(NODE)
            - --listen=:{{ .Values.metricsPort }}
            - --keep-logs={{ .Values.keepLogs }}
            - --kubelet={{ .Values.kubeletRoot }}
            {{- range .Values.inspectable }}
            - {{ printf "--inspectable=%s" . | quote }}
            {{- end }}
          terminationMessagePolicy: FallbackToLogsOnError
          env:
            - {name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
          ports:
            - {name: metrics, containerPort: {{ .Values.metricsPort }}}
          startupProbe:
            exec: {command: [test, -S, /run/outgate-agent/socket]}
            periodSeconds: 1
            timeoutSeconds: 10
            failureThreshold: 3600
          resources: {{ toJson .Values.resources }}
          securityContext:
            {{- include "outgate.confined" . | nindent 12 }}
            runAsUser: 0
            seLinuxOptions: {type: spc_t}
          volumeMounts:
            - {name: state, mountPath: /run/outgate-agent}
            - {name: tasks, mountPath: /run/outgate}
            - {name: logs, mountPath: /var/log/outgate}
      volumes:
        - {name: node, hostPath: {path: /}}
        - {name: state, hostPath: {path: /run/outgate-agent, type: DirectoryOrCreate}}
        - {name: tasks, hostPath: {path: /run/outgate, type: DirectoryOrCreate}}
        - {name: logs, hostPath: {path: /var/log/outgate, type: DirectoryOrCreate}}
---
# No pod depends on this one: each node judges the resources for itself.
apiVersion: apps/v1
kind: Deployment
metadata: {name: outgate-status, namespace: {{ quote .Release.Namespace }}}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: outgate-status}
  template:
    metadata:
      labels: {app.kubernetes.io/name: outgate-status}
    spec:
      serviceAccountName: outgate-status
      nodeSelector: {{ toJson .Values.nodeSelector }}
      containers:
        - name: status
          image: {{ include "outgate.image" . | quote }}
          args: [agent, --write-status]
          resources: {{ toJson .Values.resources }}
          securityContext:
            {{- include "outgate.unprivileged" . | nindent 12 }}
