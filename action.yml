name: pytest-autovi
description: Run a project's model checks, gate its changed baselines, and keep its history and reports.

inputs:
  tests:
    description: The folders or files that pytest runs, one on each line.
    default: "."
  requirements:
    description: A requirements file to install first, if it exists.
    default: requirements.txt
  python-version:
    description: The Python to set up. Leave it empty to use the one that is there.
    default: "3.12"
  history:
    description: The folder of the checks' history files, which is then kept from run to run.
    default: ""
  accept-label:
    description: The label by which a reviewer accepts a loosened baseline.
    default: baseline-accepted
  artifact:
    description: The start of the artifacts' names. Give each job of a workflow its own.
    default: autovi

# Inputs reach the scripts only as environment variables.
runs:
  using: composite
  steps:
    - if: ${{ inputs.python-version != '' }}
      uses: actions/setup-python@v7
      with:
        python-version: ${{ inputs.python-version }}
    - name: Install
      shell: bash
      env:
        AUTOVI_REQUIREMENTS: ${{ inputs.requirements }}
      run: |
        if [ -f "$AUTOVI_REQUIREMENTS" ]; then
          python -m pip install --quiet --requirement="$AUTOVI_REQUIREMENTS"
        fi
        if ! command -v autovi >/dev/null; then
          python -m pip install --quiet "${GITHUB_ACTION_PATH}[html,sql]"
        elif ! python -c "import pytest_html" 2>/dev/null; then
          python -m pip install --quiet pytest-html
        fi
    # The history bears on the verdict, and a cache can be dropped, so it comes from an artifact.
    - name: Fetch the history
      id: history
      if: ${{ inputs.history != '' }}
      shell: bash
      env:
        GH_TOKEN: ${{ github.token }}
        AUTOVI_HISTORY: ${{ inputs.history }}
        AUTOVI_ARTIFACT: ${{ inputs.artifact }}-history
      run: |
        last=$(gh api --method GET "repos/$GITHUB_REPOSITORY/actions/artifacts" \
          --raw-field "name=$AUTOVI_ARTIFACT" --raw-field per_page=100 --jq '
          [.artifacts[] | select((.expired | not)
            and .workflow_run.head_branch == env.GITHUB_REF_NAME
            and .workflow_run.head_repository_id == .workflow_run.repository_id)]
          | max_by(.created_at) | .workflow_run.id // empty')
        if [ -n "$last" ]; then
          gh run download "$last" --name="$AUTOVI_ARTIFACT" --dir="$AUTOVI_HISTORY"
        fi
    - name: Run the checks
      shell: bash
      env:
        AUTOVI_TESTS: ${{ inputs.tests }}
      run: |
        tests=()
        while IFS= read -r path; do
          if [ -n "$path" ]; then tests+=("./$path"); fi
        done <<<"$AUTOVI_TESTS"
        python -m pytest "${tests[@]}" --junitxml=autovi-results/junit.xml \
          --html=autovi-results/report.html --self-contained-html
    # A later push must be accepted again: take the label off, and put it back.
    - name: Show changed baselines, and fail on a loosened one
      if: ${{ !cancelled() && github.event_name == 'pull_request' }}
      shell: bash
      env:
        AUTOVI_ACCEPTED: ${{ github.event.action == 'labeled' && github.event.label.name == inputs.accept-label }}
      run: |
        # The merge's first parent is the true base. The event's own base can lag behind it.
        if ! git rev-parse --quiet --verify "HEAD^2" >/dev/null; then
          echo "::error::Baselines are compared on the merge commit. Check it out with fetch-depth: 2."
          exit 2
        fi
        base=$(mktemp -d "$RUNNER_TEMP/base.XXXXXX")
        git worktree add --quiet --detach "$base" "HEAD^1"
        if [ "$AUTOVI_ACCEPTED" = true ]; then
          autovi diff "$base" . >>"$GITHUB_STEP_SUMMARY"
        else
          autovi diff "$base" . --fail-on-loosened >>"$GITHUB_STEP_SUMMARY"
        fi
    - name: Keep the history, after a red night too
      if: ${{ !cancelled() && steps.history.outcome == 'success' }}
      uses: actions/upload-artifact@v7
      with:
        name: ${{ inputs.artifact }}-history
        path: ${{ inputs.history }}
        overwrite: true
    - name: Keep the plots and reports
      if: ${{ !cancelled() }}
      uses: actions/upload-artifact@v7
      with:
        name: ${{ inputs.artifact }}-results
        path: autovi-results/
        overwrite: true
