# Copy to .github/workflows/, and point OWNER/pytest-autovi@main at this repository and a commit.
# In a public repository, GitHub switches a schedule off after 60 days without activity.
name: Nightly drift

on:
  schedule:
    - cron: "23 3 * * *"
  workflow_dispatch:
    inputs:
      day:
        description: A day to check again or to backfill, as 2025-01-31. By default, yesterday.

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
      - name: Choose the day
        env:
          GIVEN: ${{ inputs.day }}
        run: |
          day=$(date --date="${GIVEN:-yesterday}" +%F)
          echo "DAY=$day" >>"$GITHUB_ENV"
      - uses: OWNER/pytest-autovi@main
        env:
          WAREHOUSE: ${{ secrets.WAREHOUSE_URL }}
        with:
          tests: nightly
          history: history
      - name: Alert on a red night
        if: ${{ failure() }}
        env:
          WEBHOOK: ${{ secrets.ALERT_WEBHOOK }}  # such as Slack's incoming webhook
        run: |
          run=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/actions/runs/$GITHUB_RUN_ID
          curl --fail --silent --show-error --header "Content-Type: application/json" \
            --data "{\"text\": \"The drift check of $DAY is red: $run\"}" "$WEBHOOK"
