# Copy to .github/workflows/, and replace the export step with your own. In a public
# repository, GitHub switches a schedule off after 60 days without activity.
name: Nightly drift

on:
  schedule:
    - cron: "23 3 * * *"
  workflow_dispatch:

permissions:
  contents: read
  actions: read  # for the last night's history

concurrency: nightly-drift  # one run at a time, as each adds to the last one's history

jobs:
  drift:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
          cache: pip
      - name: Install
        run: pip install -r requirements.txt
      # The history bears on the verdict, and a cache can be dropped, so it comes from an artifact.
      - name: Fetch the history of earlier nights
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          last=$(gh api "repos/$GITHUB_REPOSITORY/actions/artifacts?name=autovi-history" --jq '
            [.artifacts[] | select((.expired | not)
              and .workflow_run.head_branch == env.GITHUB_REF_NAME
              and .workflow_run.head_repository_id == .workflow_run.repository_id)]
            | max_by(.created_at) | .workflow_run.id // empty')
          if [ -n "$last" ]; then
            gh run download "$last" --name autovi-history --dir history
          fi
      - name: Export tonight's rows
        run: python homes.py exports/tonight.csv
      - name: Compare them with the baseline
        run: >-
          pytest nightly
          --junitxml=autovi-results/junit.xml
          --html=autovi-results/report.html --self-contained-html
      - name: Keep the history, after a red night too
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: autovi-history
          path: history/
          overwrite: true
      - name: Keep the plots and reports
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: autovi-results
          path: autovi-results/
