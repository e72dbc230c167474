apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [manifest.yaml]
patches:
  # Running nodes keep their pods: a change reaches each with its new server.
  - patch: |
      apiVersion: apps/v1
      kind: DaemonSet
      metadata: {name: kube-proxy, namespace: kube-system}
      spec:
        updateStrategy: {type: OnDelete}
