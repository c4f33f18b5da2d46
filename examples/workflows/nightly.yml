# Copy to .github/workflows/, and replace the export step with your own. In a public
# repository, GitHub switches a schedule off after 60 days without activity.
name: Nightly drift

on:
  schedule:
    - cron: "23 3 * * *"
  workflow_dispatch:

permissions:
  contents: read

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
      - name: Export the newly labelled rows
        run: python homes.py exports/tonight.csv
      - name: Compare them with the baseline
        run: >-
          pytest nightly
          --junitxml=autovi-results/junit.xml
          --html=autovi-results/report.html --self-contained-html
      - name: Keep the plots and reports
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: autovi-results
          path: autovi-results/
