version: "2"

run:
  tests: true

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable: [gofumpt, goimports]
  settings:
    goimports:
      local-prefixes: [terraform.local/local/terraform-provider-bay]

linters:
  default: standard
  enable: [bodyclose, depguard, errorlint, gocritic, noctx, revive, unparam]
  exclusions:
    presets: [std-error-handling]
  settings:
    depguard:
      rules:
        terraform:
          files: ["**/internal/**", "!**/internal/provider/**", "!**/internal/acceptance/**"]
          deny:
            - pkg: github.com/hashicorp/terraform-plugin-
              desc: only internal/provider knows Terraform
        gophercloud:
          files: [$all, "!**/internal/cloud/**", "!**/internal/simcloud/contract/**", "!**/internal/acceptance/**", "!**/tools/bench/**"]
          deny:
            - pkg: github.com/gophercloud/
              desc: only internal/cloud speaks to OpenStack
        karpenter:
          files: [$all, "!**/internal/agent/scaler/**"]
          deny:
            - pkg: sigs.k8s.io/karpenter
              desc: only the node controller may have Karpenter linked into it
        simcloud:
          files: ["**/internal/**", "**/main.go", "!$test", "!**/internal/simcloud/**", "!**/providertest/**", "!**/internal/acceptance/**", "!**/tools/**"]
          deny:
            - pkg: terraform.local/local/terraform-provider-bay/internal/simcloud
              desc: the simulated cloud must not be linked into the provider
        engines:
          files: ["**/internal/cluster/**"]
          deny:
            - pkg: terraform.local/local/terraform-provider-bay/internal/engine/kubernetes
              desc: clusters know an engine only by its interface
            - pkg: terraform.local/local/terraform-provider-bay/internal/engine/swarm
              desc: clusters know an engine only by its interface
        planners:
          files: ["**/cluster/addons/**", "**/cluster/certs/**", "**/cluster/controlplane/**", "**/cluster/workers/**"]
          deny:
            - pkg: terraform.local/local/terraform-provider-bay/internal/cluster/addons
              desc: &planners only package planner puts the planners together
            - pkg: terraform.local/local/terraform-provider-bay/internal/cluster/certs
              desc: *planners
            - pkg: terraform.local/local/terraform-provider-bay/internal/cluster/controlplane
              desc: *planners
            - pkg: terraform.local/local/terraform-provider-bay/internal/cluster/workers
              desc: *planners

        # Each layer lists what it may import of ours. The rule above keeps simcloud to its tests.
        provider:
          files: ["**/internal/provider/**"]
          list-mode: lax
          deny: &ours
            - pkg: terraform.local/local/terraform-provider-bay/
              desc: imports point down the table in the architecture guide
          allow:
            - terraform.local/local/terraform-provider-bay/tools/workspace # for tests; it imports the provider
            - terraform.local/local/terraform-provider-bay/internal/provider
            - terraform.local/local/terraform-provider-bay/internal/audit
            - terraform.local/local/terraform-provider-bay/internal/cluster
            - terraform.local/local/terraform-provider-bay/internal/service
            - terraform.local/local/terraform-provider-bay/internal/balancer
            - terraform.local/local/terraform-provider-bay/internal/preflight
            - terraform.local/local/terraform-provider-bay/internal/reconcile
            - terraform.local/local/terraform-provider-bay/internal/engine
            - terraform.local/local/terraform-provider-bay/internal/spec
            - terraform.local/local/terraform-provider-bay/internal/netdriver
            - terraform.local/local/terraform-provider-bay/internal/addon
            - terraform.local/local/terraform-provider-bay/internal/label
            - terraform.local/local/terraform-provider-bay/internal/phrase
            - terraform.local/local/terraform-provider-bay/internal/cloud
            - terraform.local/local/terraform-provider-bay/internal/pki
            - terraform.local/local/terraform-provider-bay/internal/simcloud
        agent:
          files: ["**/internal/agent/**"]
          list-mode: lax
          deny: *ours
          allow:
            - terraform.local/local/terraform-provider-bay/internal/agent
            - terraform.local/local/terraform-provider-bay/internal/cluster
            - terraform.local/local/terraform-provider-bay/internal/engine
            - terraform.local/local/terraform-provider-bay/internal/service
            - terraform.local/local/terraform-provider-bay/internal/balancer
            - terraform.local/local/terraform-provider-bay/internal/reconcile
            - terraform.local/local/terraform-provider-bay/internal/spec
            - terraform.local/local/terraform-provider-bay/internal/addon
            - terraform.local/local/terraform-provider-bay/internal/cloud
            - terraform.local/local/terraform-provider-bay/internal/pki
            - terraform.local/local/terraform-provider-bay/internal/simcloud
        cluster:
          files: ["**/internal/cluster/**"]
          list-mode: lax
          deny: *ours
          allow:
            - terraform.local/local/terraform-provider-bay/internal/cluster
            - terraform.local/local/terraform-provider-bay/internal/balancer
            - terraform.local/local/terraform-provider-bay/internal/preflight
            - terraform.local/local/terraform-provider-bay/internal/reconcile
            - terraform.local/local/terraform-provider-bay/internal/phrase
            - terraform.local/local/terraform-provider-bay/internal/engine
            - terraform.local/local/terraform-provider-bay/internal/spec
            - terraform.local/local/terraform-provider-bay/internal/netdriver
            - terraform.local/local/terraform-provider-bay/internal/addon
            - terraform.local/local/terraform-provider-bay/internal/label
            - terraform.local/local/terraform-provider-bay/internal/versions
            - terraform.local/local/terraform-provider-bay/internal/cloud
            - terraform.local/local/terraform-provider-bay/internal/pki
            - terraform.local/local/terraform-provider-bay/internal/simcloud
        service:
          files: ["**/internal/service/**"]
          list-mode: lax
          deny: *ours
          allow:
            - terraform.local/local/terraform-provider-bay/internal/service
            - terraform.local/local/terraform-provider-bay/internal/balancer
            - terraform.local/local/terraform-provider-bay/internal/pki
            - terraform.local/local/terraform-provider-bay/internal/preflight
            - terraform.local/local/terraform-provider-bay/internal/reconcile
            - terraform.local/local/terraform-provider-bay/internal/phrase
            - terraform.local/local/terraform-provider-bay/internal/spec
            - terraform.local/local/terraform-provider-bay/internal/label
            - terraform.local/local/terraform-provider-bay/internal/cloud
            - terraform.local/local/terraform-provider-bay/internal/simcloud
        preflight:
          files: ["**/internal/preflight/**"]
          list-mode: lax
          deny: *ours
          allow:
            - terraform.local/local/terraform-provider-bay/internal/spec
            - terraform.local/local/terraform-provider-bay/internal/cloud
        balancer:
          files: ["**/internal/balancer/**"]
          list-mode: lax
          deny: *ours
          allow:
            - terraform.local/local/terraform-provider-bay/internal/balancer
            - terraform.local/local/terraform-provider-bay/internal/reconcile
            - terraform.local/local/terraform-provider-bay/internal/phrase
            - terraform.local/local/terraform-provider-bay/internal/cloud
            - terraform.local/local/terraform-provider-bay/internal/simcloud
        reconcile:
          files: ["**/internal/reconcile/**"]
          list-mode: lax
          deny: *ours
          allow: [terraform.local/local/terraform-provider-bay/internal/reconcile]
        engine:
          files: ["**/internal/engine/**"]
          list-mode: lax
          deny: *ours
          allow:
            - terraform.local/local/terraform-provider-bay/internal/engine
            - terraform.local/local/terraform-provider-bay/internal/spec
            - terraform.local/local/terraform-provider-bay/internal/netdriver
            - terraform.local/local/terraform-provider-bay/internal/addon
            - terraform.local/local/terraform-provider-bay/internal/label
            - terraform.local/local/terraform-provider-bay/internal/pki
            - terraform.local/local/terraform-provider-bay/internal/simcloud
        spec:
          files: ["**/internal/spec/**"]
          list-mode: lax
          deny: *ours
          allow:
            - terraform.local/local/terraform-provider-bay/internal/spec
            - terraform.local/local/terraform-provider-bay/internal/netdriver
            - terraform.local/local/terraform-provider-bay/internal/addon
            - terraform.local/local/terraform-provider-bay/internal/label
            - terraform.local/local/terraform-provider-bay/internal/versions
            - terraform.local/local/terraform-provider-bay/internal/simcloud
        netdriver:
          files: ["**/internal/netdriver/**"]
          list-mode: lax
          deny: *ours
          allow:
            - terraform.local/local/terraform-provider-bay/internal/netdriver
            - terraform.local/local/terraform-provider-bay/internal/label
            - terraform.local/local/terraform-provider-bay/internal/versions
            - terraform.local/local/terraform-provider-bay/internal/simcloud
        addon:
          files: ["**/internal/addon/**"]
          list-mode: lax
          deny: *ours
          allow:
            - terraform.local/local/terraform-provider-bay/internal/addon
            - terraform.local/local/terraform-provider-bay/internal/label
            - terraform.local/local/terraform-provider-bay/internal/versions
            - terraform.local/local/terraform-provider-bay/internal/pki
        cloud:
          files: ["**/internal/cloud/**"]
          list-mode: lax
          deny: *ours
          allow:
            - terraform.local/local/terraform-provider-bay/internal/cloud
            - terraform.local/local/terraform-provider-bay/internal/simcloud
        label:
          files: ["**/internal/label/**"]
          list-mode: lax
          deny: *ours
          allow: [terraform.local/local/terraform-provider-bay/internal/label]
        versions:
          files: ["**/internal/versions/**"]
          list-mode: lax
          deny: *ours
          allow: [terraform.local/local/terraform-provider-bay/internal/versions]
        audit:
          files: ["**/internal/audit/**"]
          list-mode: lax
          deny: *ours
          allow:
            - terraform.local/local/terraform-provider-bay/internal/audit
            - terraform.local/local/terraform-provider-bay/internal/reconcile
        phrase:
          files: ["**/internal/phrase/**"]
          list-mode: lax
          deny: *ours
          allow: [terraform.local/local/terraform-provider-bay/internal/phrase]
        pki:
          files: ["**/internal/pki/**"]
          list-mode: lax
          deny: *ours
          allow: [terraform.local/local/terraform-provider-bay/internal/pki]
