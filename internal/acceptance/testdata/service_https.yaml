apiVersion: v1
kind: Service
metadata:
  name: front
  annotations:
    terraform-provider-bay/ingress: site
    terraform-provider-bay/http-redirect: "true"
    loadbalancer.openstack.org/port-id: "%s"
    loadbalancer.openstack.org/member-subnet-id: "%s"
    loadbalancer.openstack.org/keep-floatingip: "true"
    loadbalancer.openstack.org/floating-subnet: "*"
spec:
  type: LoadBalancer
  ports: [{name: https, port: 443, nodePort: 8000}]
---
apiVersion: v1
kind: Service
metadata: {name: api}
spec:
  type: NodePort
  ports: [{name: http, port: 80, nodePort: 9000}]
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: site}
spec:
  tls: [{hosts: [www.example.com, api.example.org]}]
  rules:
    - host: api.example.org
      http:
        paths:
          - {path: /v1, pathType: Prefix, backend: {service: {name: api, port: {name: http}}}}
