# An application as its author would write it.
---
apiVersion: v1
kind: Secret
metadata:
  name: shop
stringData:
  password: hunter2
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop
spec:
  replicas: 2
  selector:
    matchLabels: &labels
      app: shop
  template:
    metadata:
      labels: *labels
    spec:
      containers:
        - name: shop
          image: registry.example/shop:1.4
          ports:
            - name: web
              containerPort: 8443
          readinessProbe:
            httpGet:
              path: /ready
              port: web
              scheme: HTTPS
            periodSeconds: 5
---
apiVersion: v1
kind: Service
metadata:
  name: shop
  annotations:
    loadbalancer.openstack.org/proxy-protocol: "true"
    loadbalancer.openstack.org/timeout-client-data: "90000"
spec:
  type: LoadBalancer
  selector:
    app: shop
  sessionAffinity: ClientIP
  loadBalancerSourceRanges:
    - 192.0.2.0/24
  ports:
    - port: 443
      targetPort: web
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata:
  name: shop-1
  labels:
    kubernetes.io/service-name: shop
addressType: IPv4
ports:
  - port: 8443
endpoints:
  - addresses: [10.0.0.21]
  - addresses: [10.0.0.22]
    conditions:
      ready: false
