# Copy to .github/workflows/, and replace the export step with your own. In a public
# repository, GitHub switches a schedule off after 60 days without activity.
name: Nightly drift

on:
  schedule:
    - cron: "23 3 * * *"
  workflow_dispatch:

permissions:
  contents: read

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
      - name: Fetch the history of earlier nights
        uses: actions/cache/restore@v5
        with:
          path: history/
          key: autovi-history-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: autovi-history-
      - name: Export tonight's rows
        run: python homes.py exports/tonight.csv
      - name: Compare them with the baseline
        run: >-
          pytest nightly
          --junitxml=autovi-results/junit.xml
          --html=autovi-results/report.html --self-contained-html
      # A cache is dropped after a week without use, so the history is an artifact too.
      - name: Keep the history, after a red night too
        if: ${{ !cancelled() }}
        uses: actions/cache/save@v5
        with:
          path: history/
          key: autovi-history-${{ github.run_id }}-${{ github.run_attempt }}
      - name: Keep the plots and reports
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: autovi-results
          path: |
            autovi-results/
            history/
