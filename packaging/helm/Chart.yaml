apiVersion: v2
name: outgate
description: Fences chosen pods, so that they reach only the hosts that a policy allows
version: 2.0.0
kubeVersion: ">=1.30.0-0"
