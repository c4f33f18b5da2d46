# Copy to .github/workflows/, and point OWNER/pytest-autovi@main at this repository and a commit.
# It needs no secrets and no write access, so it works for forks too.
name: Model checks

on:
  pull_request:
    types: [opened, synchronize, reopened, labeled]

permissions:
  contents: read

jobs:
  residuals:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 2  # the merge commit and its parents
          persist-credentials: false
      - uses: OWNER/pytest-autovi@main
        with:
          tests: checks
