name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: ${{ runner.temp }}/bin/micromamba
          init-shell: none
      - run: rustup update stable --no-self-update
      - run: PATH="$RUNNER_TEMP/bin:$PATH" .ci/run
        env:
          # Hosted runners have cgroup v2, and the tests on real nodes need v1. They do not run here.
          ROLLGATE_TEST_NO_REAL_NODES: "1"
      - run: scripts/check-install --debug
