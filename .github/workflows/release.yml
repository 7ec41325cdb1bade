# A tag such as effect-spec-v0.2.0 releases that package alone. See docs/contributing.md.
name: Release
run-name: Release ${{ github.ref_name }}

on:
  push:
    tags: ["*-v[0-9]*"]

permissions:
  contents: read

jobs:
  check:
    uses: ./.github/workflows/ci.yml

  build:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    outputs:
      package: ${{ steps.name.outputs.package }}
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # The siblings are built from their own tags.
          persist-credentials: false
      - uses: astral-sh/setup-uv@v7
        with:
          enable-cache: false
      - run: uv run --python 3.11 tools/release.py "$GITHUB_REF_NAME"
      - id: name
        run: echo "package=${GITHUB_REF_NAME%-v*}" >> "$GITHUB_OUTPUT"
      - uses: actions/upload-artifact@v6
        with:
          name: dist
          path: dist
          if-no-files-found: error

  # Only this job can publish, and it runs none of the repository's code. Each package trusts
  # only the environment of its own name.
  publish:
    needs: [check, build]
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    environment: ${{ needs.build.outputs.package }}
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v7
        with:
          name: dist
          path: dist
      - uses: astral-sh/setup-uv@v7
        with:
          enable-cache: false
          ignore-empty-workdir: true
      - run: uv publish --trusted-publishing always
