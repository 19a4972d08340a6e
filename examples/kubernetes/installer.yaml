# Makes outgate the CNI plugin of every node that is labelled outgate=true. See docs/kubernetes.md.
apiVersion: v1
kind: Namespace
metadata:
  name: outgate-system
  labels:
    pod-security.kubernetes.io/enforce: privileged
---
# Each key becomes a file in /etc/outgate/kubernetes/ on the node.
apiVersion: v1
kind: ConfigMap
metadata:
  name: outgate-node
  namespace: outgate-system
data:
  00-outgate.conflist: |
    {
      "cniVersion": "1.0.0",
      "name": "outgate",
      "plugins": [
        {
          "type": "outgate",
          "capabilities": {"io.kubernetes.cri.pod-annotations": true},
          "policyFolder": "/etc/outgate/kubernetes/policies",
          "ceilings": ["/etc/outgate/kubernetes/ceiling.policy"]
        }
      ]
    }
  ceiling.policy: |
    # No pod gets more than this, whatever its own policy says.
    .example.com
    limit upload 1GB
---
# The key NAMESPACE.NAME is the policy NAME, for pods in NAMESPACE only.
apiVersion: v1
kind: ConfigMap
metadata:
  name: outgate-policies
  namespace: outgate-system
data:
  sandboxes.fetch.policy: |
    example.com
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: outgate-installer
  namespace: outgate-system
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: outgate-installer
  template:
    metadata:
      labels:
        app.kubernetes.io/name: outgate-installer
    spec:
      nodeSelector:
        outgate: "true"
      # The node is not ready, and has no pod network, until this has run.
      tolerations:
        - operator: Exists
      hostNetwork: true
      priorityClassName: system-node-critical
      automountServiceAccountToken: false
      containers:
        - name: install
          image: registry.example.com/outgate-installer
          command: [install-node, --watch]
          resources:
            requests: {cpu: 5m, memory: 32Mi}
          securityContext:
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: settings, mountPath: /config/node, readOnly: true}
            - {name: policies, mountPath: /config/policies, readOnly: true}
            - {name: cni-bin, mountPath: /node/opt/cni/bin}
            - {name: cni-conf, mountPath: /node/etc/cni/net.d}
            - {name: outgate-etc, mountPath: /node/etc/outgate}
      volumes:
        - name: settings
          configMap: {name: outgate-node}
        - name: policies
          projected:
            sources:
              - configMap: {name: outgate-policies}
        - name: cni-bin
          hostPath: {path: /opt/cni/bin, type: DirectoryOrCreate}
        - name: cni-conf
          hostPath: {path: /etc/cni/net.d, type: DirectoryOrCreate}
        - name: outgate-etc
          hostPath: {path: /etc/outgate, type: DirectoryOrCreate}
