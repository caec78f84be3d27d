name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: write
  pages: read

jobs:
  release:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
      - uses: actions/setup-node@v7
        with:
          node-version-file: app/web/package.json
      - run: .ci/run
      # A repository without Pages has no hosted copy for share links to open.
      - id: pages
        uses: actions/configure-pages@v6
        continue-on-error: true
      - run: python build.py --hosted-url "${HOSTED_URL:+$HOSTED_URL/}"
        env:
          HOSTED_URL: ${{ steps.pages.outputs.base_url }}
      - run: python -m pip wheel --no-deps --wheel-dir dist .
      - run: gh release create "$GITHUB_REF_NAME" dist/index.html dist/*.whl --verify-tag --generate-notes
        env:
          GH_TOKEN: ${{ github.token }}
