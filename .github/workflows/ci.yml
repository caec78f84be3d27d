name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
      - uses: actions/setup-node@v7
        with:
          node-version-file: app/web/package.json
      - uses: actions/cache@v6
        with:
          path: ~/.cache/traceloupe-build
          key: build-${{ hashFiles('requirements/*.txt', 'app/web/package-lock.json', 'app/bundler/**') }}
      - run: .ci/run
