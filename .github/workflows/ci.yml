# Every step is an xtask, and runs the same on your machine.
name: CI

on:
  push:
    branches: [main]
  pull_request:
  # For advisories that appear while nothing changes.
  schedule:
    - cron: "17 5 * * 1"

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.event.pull_request.number || github.sha }}
  cancel-in-progress: true

jobs:
  select:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    outputs:
      crates: ${{ steps.changed.outputs.crates }}
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: ./.github/actions/setup
        with:
          cache: select
      - id: changed
        env:
          BASE: ${{ github.event.pull_request.base.sha || github.event.before }}
        run: |
          crates=$(cargo xtask changed "$BASE")
          echo "crates=$crates" >> "$GITHUB_OUTPUT"

  crate:
    needs: select
    if: needs.select.outputs.crates != '[]'
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        crate: ${{ fromJSON(needs.select.outputs.crates) }}
    env:
      CRATE: ${{ matrix.crate }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: ./.github/actions/setup
        with:
          cache: ${{ matrix.crate }}
      - run: cargo xtask lint -p "$CRATE"
      - run: cargo xtask test -p "$CRATE" --interop
      - if: hashFiles(format('charts/{0}/Chart.yaml', matrix.crate)) != ''
        run: |
          cargo xtask demo "$CRATE" --prometheus
          cargo xtask chaos "$CRATE" --profile dev --seeds 10
          cargo xtask prove "$CRATE" --profile dev

  charts:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: ./.github/actions/setup
        with:
          cache: charts
      - run: cargo xtask lint -p xtask
      - run: cargo xtask generate --check
      - run: cargo xtask test -p xtask

  audit:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: ./.github/actions/setup
        with:
          cache: audit
      - run: cargo xtask audit --advisories

  # The one check to require: a matrix's jobs have names that vary.
  passed:
    needs: [select, crate, charts, audit]
    if: always()
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    steps:
      - if: contains(needs.*.result, 'failure') || contains(needs.*.result, 'cancelled')
        run: exit 1
