apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: nodegroups.bay.terraform.local}
spec:
  group: bay.terraform.local
  scope: Cluster
  names: {kind: NodeGroup, listKind: NodeGroupList, plural: nodegroups, singular: nodegroup}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          description: Stands for a node group of a bay_cluster, whose settings are in Terraform.
          type: object
