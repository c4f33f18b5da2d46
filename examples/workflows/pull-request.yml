# Copy to .github/workflows/. It needs no secrets and no write access, so it works for forks too.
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
      # A baseline that asks less is red until a reviewer adds the label baseline-accepted. A later
      # push must be accepted again: take the label off, and put it back.
      - name: Show changed baselines, and fail on a loosened one
        if: ${{ !cancelled() }}
        env:
          ACCEPTED: ${{ github.event.action == 'labeled' && github.event.label.name == 'baseline-accepted' }}
        run: |
          if [ "$ACCEPTED" = true ]; then
            autovi diff .base . >> "$GITHUB_STEP_SUMMARY"
          else
            autovi diff .base . --fail-on-loosened >> "$GITHUB_STEP_SUMMARY"
          fi
      - name: Keep the plots and reports
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: autovi-results
          path: autovi-results/
