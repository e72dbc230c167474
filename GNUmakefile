export CHECKPOINT_DISABLE := 1
SHELL := bash -o pipefail

# Looked up in the recipe, so that only the targets that need Terraform fetch it.
with_terraform = TF_ACC_TERRAFORM_PATH=$$(tools/find-terraform) && export TF_ACC_TERRAFORM_PATH &&
# Where .ci/install-tools puts Terragrunt and OpenTofu, without which their tests skip.
ci_tools = $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/bay-tools/bin

.PHONY: help build install dist agent-image test sweep fuzz testacc testacc-traits testacc-vm conformance conformance-policy bench demo lab-up lab-down lint docs docs-check

help: ## list the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "make %-14s %s\n", $$1, $$2 }' GNUmakefile

build: ## build ./terraform-provider-bay
	go build -o terraform-provider-bay .

install: ## install into Terraform's and OpenTofu's plugin folder, or PLUGIN_DIR; VERSION overrides the last tag
	go run ./tools/dist -install -into '$(PLUGIN_DIR)' -version '$(VERSION)'

dist: ## write a release's zips, checksums and manifest to dist/; PLATFORMS="linux_amd64" narrows them
	CGO_ENABLED=0 GOFLAGS=-trimpath go run ./tools/dist -version '$(VERSION)' -platforms '$(PLATFORMS)'

agent-image: ## write the image of bay-agent to dist/bay-agent.tar, or push it to PUSH=repository:tag; ARCH is amd64 by default, and a push takes several, as amd64,arm64
	GOFLAGS=-trimpath go run ./tools/agentimage -push '$(PUSH)' -arch '$(or $(ARCH),amd64)'

# The tests start Terraform thousands of times, and a quarter of so short a life would go to collecting garbage.
test: ## run the tests that need no cloud; RACE=1 adds the race detector
	$(with_terraform) env -u TF_ACC GOGC=800 GOMEMLIMIT=2GiB PATH="$$PATH:$(ci_tools)" go test -parallel 6 -timeout 45m $(if $(filter 1,$(RACE)),-race) ./...

sweep: ## fail each call of each operation in each way; "make test" takes a sample; RUN=regexp narrows it
	@$(with_terraform) tools/sweep '$(subst ','\'',$(value RUN))'

fuzz: ## fuzz each parser for FUZZTIME, 30s by default
	tools/fuzz $(or $(FUZZTIME),30s)

testacc: ## run the tests on the cloud that OS_CLOUD names, or else the lab; RUN=regexp narrows them
	@$(with_terraform) tools/testacc '$(subst ','\'',$(value RUN))'

testacc-traits: ## run tests on the lab set up as other clouds are, such as with OVN's load balancers; TRAITS="ovn no-dns" chooses
	@$(with_terraform) tools/testacc-traits $(TRAITS)

testacc-vm: ## run the tests whose servers are virtual machines on the lab; RUN=regexp narrows them
	LAB_VARIANTS="$$LAB_VARIANTS vm" tools/lab/lab up
	@$(with_terraform) tools/testacc '^TestAccVM$(subst ','\'',$(value RUN))'

conformance: ## run Kubernetes' conformance tests on that cloud, or else the lab; FOCUS=regexp narrows them
	@$(with_terraform) tools/conformance '$(subst ','\'',$(value FOCUS))'

conformance-policy: ## likewise its NetworkPolicy tests, against the neutron driver
	@$(with_terraform) tools/conformance '$(subst ','\'',$(value FOCUS))' Policy

bench: ## measure beside Heat and the general provider on the lab, and at scale; PARTS="cluster service boot flavor upgrade rotation pods autoscale scale large overlap" chooses
	@$(with_terraform) tools/bench/run $(PARTS)

demo: ## build and destroy a simulated cluster, or with OS_CLOUD a real one; KEEP=1 keeps that
	@$(with_terraform) go run ./tools/demo

lab-up: ## build and start the lab, an OpenStack on this machine (needs root)
	tools/lab/lab up

lab-down: ## stop the lab; everything in it is lost
	tools/lab/lab down

lint: ## check the Go, shell, Python and Terraform sources, and the workflows
	@$(with_terraform) tools/lint

docs: ## generate docs/ from templates/, examples/ and the provider
	$(with_terraform) go run ./tools/docs

docs-check: ## fail unless docs/ is what "make docs" would write
	$(with_terraform) go run ./tools/docs -check
