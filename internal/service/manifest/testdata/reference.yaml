apiVersion: v1
items:
- apiVersion: v1
  kind: Service
  metadata:
    annotations:
      kubectl.kubernetes.io/last-applied-configuration: |
        {"apiVersion":"v1","kind":"Service","metadata":{"name":"web","namespace":"shop"}}
    creationTimestamp: "2026-03-02T09:14:07Z"
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:spec:
          f:ports:
            .: {}
            k:{"port":8888,"protocol":"TCP"}: {}
      manager: kubectl-client-side-apply
      operation: Update
      time: "2026-03-02T09:14:07Z"
    name: web
    namespace: shop
    resourceVersion: "4711"
    uid: 0b1f6c1e-52f4-4a53-9d0a-6f1f4c7b2a10
  spec:
    clusterIP: 10.254.0.20
    clusterIPs:
    - 10.254.0.20
    internalTrafficPolicy: Cluster
    ipFamilies:
    - IPv4
    ipFamilyPolicy: SingleStack
    ports:
    - name: http
      port: 8888
      protocol: TCP
      targetPort: 8000
    - name: admin
      port: 9999
      protocol: TCP
      targetPort: 9000
    selector:
      app: web
    sessionAffinity: None
    type: ClusterIP
  status:
    loadBalancer: {}
- apiVersion: v1
  kind: Endpoints
  metadata:
    annotations:
      endpoints.kubernetes.io/last-change-trigger-time: "2026-03-02T09:14:31Z"
    creationTimestamp: "2026-03-02T09:14:07Z"
    name: web
    namespace: shop
    resourceVersion: "4790"
    uid: 7c3d0e55-0d0b-47a1-8a55-3b0a9c6e41d2
  subsets:
  - addresses:
    - ip: 10.0.0.11
      nodeName: worker-0
      targetRef:
        kind: Pod
        name: web-6d5f7-abcde
        namespace: shop
    - ip: 10.0.0.12
      nodeName: worker-1
      targetRef:
        kind: Pod
        name: web-6d5f7-fghij
        namespace: shop
    ports:
    - name: admin
      port: 9000
      protocol: TCP
    - name: http
      port: 8000
      protocol: TCP
kind: List
metadata:
  resourceVersion: ""
