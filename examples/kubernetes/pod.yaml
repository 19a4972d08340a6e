# A pod that reaches example.com and nothing else. See docs/kubernetes.md.
apiVersion: v1
kind: Pod
metadata:
  name: fetch
  namespace: sandboxes
  annotations:
    outgate.policy: fetch.policy
spec:
  # On any other node, nothing fences the pod.
  nodeSelector:
    outgate: "true"
  tolerations:
    - {key: outgate, operator: Exists, effect: NoSchedule}
  automountServiceAccountToken: false
  enableServiceLinks: false
  # Without the cluster's search list, whose names would each be a denial in the log.
  dnsPolicy: None
  dnsConfig:
    nameservers: [198.18.0.1]
  restartPolicy: Never
  containers:
    - name: fetch
      image: busybox:1.36
      command:
        - sh
        - -c
        - |
          wget -q -O - http://example.com/
          wget -q -O - http://www.example.com/ || echo "www.example.com is denied"
      resources:
        limits: {memory: 128Mi}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65534
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        seccompProfile: {type: RuntimeDefault}
        capabilities:
          drop: [ALL]
