# The tag CRATE-vVERSION publishes that operator alone: its image and chart to the repository's variable REGISTRY,
# as HOST/PATH, and all its files to a GitHub release. The secrets REGISTRY_USERNAME and REGISTRY_PASSWORD are
# needed unless that registry takes GitHub's own token.
name: Release

on:
  push:
    tags: ["*-v[0-9]*"]

permissions: {}

jobs:
  # Apart from the job that may publish, since it runs other people's tools.
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    permissions:
      contents: read
    env:
      TAG: ${{ github.ref_name }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: ./.github/actions/setup
      - run: cargo xtask audit --advisories
      - run: cargo xtask generate --check
      - run: cargo xtask test -p "${TAG%-v*}" -p xtask
      - run: cargo xtask prove "${TAG%-v*}"

  publish:
    needs: check
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    permissions:
      contents: write
      packages: write
    env:
      REGISTRY: ${{ vars.REGISTRY }}
      TAG: ${{ github.ref_name }}
    steps:
      - name: Check the settings
        run: ': "${REGISTRY:?set the variable REGISTRY of this repository}"'
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      # Without a cache, so that nothing from another run gets into a release.
      - uses: ./.github/actions/setup
      - name: Log in
        env:
          USERNAME: ${{ secrets.REGISTRY_USERNAME || github.actor }}
          PASSWORD: ${{ secrets.REGISTRY_PASSWORD || github.token }}
        run: docker login "${REGISTRY%%/*}" --username "$USERNAME" --password-stdin <<< "$PASSWORD"
      - run: cargo xtask release --tag "$TAG" --push "$REGISTRY" --source "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" > "$RUNNER_TEMP/image"
      - name: Publish the files
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$TAG" dist/* --verify-tag --title "$TAG" --notes-file "$RUNNER_TEMP/image"
