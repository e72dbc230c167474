name: DevStack

on:
  workflow_dispatch:
    inputs:
      run:
        description: Regular expression for the tests to run
        default: TestAccOneMaster

permissions:
  contents: read

jobs:
  acceptance:
    # A throw-away Ubuntu 24.04 with KVM and the memory that tools/devstack/README.md asks for.
    runs-on: ${{ vars.DEVSTACK_RUNNER || 'ubuntu-24.04' }}
    timeout-minutes: 300
    strategy:
      fail-fast: false
      matrix:
        provider: [amphora, ovn]
    env:
      OCTAVIA_DEFAULT_PROVIDER: ${{ matrix.provider }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
      - name: Install DevStack
        run: |
          git clone --depth 1 --branch stable/2026.1 https://opendev.org/openstack/devstack "$RUNNER_TEMP/devstack"
          cp tools/devstack/local.conf "$RUNNER_TEMP/devstack"
          "$RUNNER_TEMP/devstack/stack.sh"
      - name: Test
        env:
          RUN: ${{ inputs.run }}
        run: . tools/devstack/testrc && make testacc
