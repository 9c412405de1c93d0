name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-latest
    # Debian has the ZooKeeper, Curator and Chromium that the checks are written for.
    container: rust:1.95-bookworm
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory "$PWD" && rustup component add clippy rustfmt
      - run: bash .ci/run
      - uses: actions/upload-artifact@v4
        if: failure()
        with:
          name: timelines
          path: zksim-out
