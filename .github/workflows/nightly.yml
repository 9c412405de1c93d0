name: Nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  sweep:
    runs-on: ubuntu-latest
    container: rust:1.95-bookworm
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4, 5, 6, 7, 8]
    steps:
      - uses: actions/checkout@v4
      # Each night has four million seeds of its own.
      - run: |
          first=$((GITHUB_RUN_NUMBER * 4000000))
          cargo xtask sim chaos --seeds "$first..$((first + 4000000))" --shard ${{ matrix.shard }}/8 \
            --json > shard-${{ matrix.shard }}.json
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: shard-${{ matrix.shard }}
          path: |
            shard-*.json
            zksim-out

  merge:
    needs: sweep
    if: always()
    runs-on: ubuntu-latest
    container: rust:1.95-bookworm
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          pattern: shard-*
          merge-multiple: true
      # Naming each shard makes a missing one an error.
      - run: cargo xtask merge shard-{1..8}.json
        shell: bash

  long-checks:
    runs-on: ubuntu-latest
    container: rust:1.95-bookworm
    timeout-minutes: 180
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - run: git config --global --add safe.directory '*'
      - run: bash .ci/nightly
