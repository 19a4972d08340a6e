# docs/kubernetes-nodes.md describes these.

# What `make image` built, where the nodes can pull it. Every fenced pod runs it too.
image: ""
imagePullSecrets: []

# The nodes that get outgate. Fenced pods are scheduled only there.
nodeSelector:
  kubernetes.io/os: linux
tolerations:
  - operator: Exists

containerd:
  program: containerd
  # Empty if you add the handler yourself.
  config: /etc/containerd/config.toml
  restart: systemctl restart containerd
cni:
  # Empty for the folders that containerd uses.
  bin: ""
  conf: ""
  # More keys for the plugin, such as upstreamProxy or signKey. See docs/cni.md.
  keys: {}
kubeletRoot: /var/lib/kubelet

# What an edit may start to inspect in a running pod.
inspectable: ["*", "0.0.0.0/0", "[::]/0"]
keepLogs: 7d
metricsPort: 9464
resources:
  requests: {cpu: 10m, memory: 32Mi}
# Added to each fenced pod, for its gateway.
overhead: {memory: 16Mi}

# More variables for every container of a fenced pod, unless it sets them itself.
variables: {}
