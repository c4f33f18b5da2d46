# Copy to .github/workflows/. It needs no secrets and no write access, so it works for forks too.
name: Model checks

on:
  pull_request:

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
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
          cache: pip
      - name: Install
        run: pip install -r requirements.txt
      - name: Check the models
        run: >-
          pytest checks
          --junitxml=autovi-results/junit.xml
          --html=autovi-results/report.html --self-contained-html
      # The merge's first parent is the true base. The event's own base can lag behind it.
      - name: Check out the base branch
        if: ${{ !cancelled() }}
        run: git worktree add --detach .base HEAD^1
      - name: Show any baseline that this pull request changes
        if: ${{ !cancelled() }}
        run: autovi diff .base . >> "$GITHUB_STEP_SUMMARY"
      - name: Keep the plots and reports
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: autovi-results
          path: autovi-results/
