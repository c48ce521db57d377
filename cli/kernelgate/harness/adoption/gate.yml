# A pull request's code runs here, so the job gets a read-only token and no secret.
# kernelgate, its settings and the benchmarks' commands all come from the base branch.
name: kernelgate

on:
  pull_request:
    types: [opened, synchronize, reopened, labeled, unlabeled]

permissions:
  contents: read

concurrency:
  group: kernelgate-${{ github.event.pull_request.number }}
  cancel-in-progress: true

jobs:
  gate:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    defaults:
      run:
        working-directory: @FOLDER@
    env:
      # Only people with triage rights can set a label.
      ACCEPTED: ${{ contains(github.event.pull_request.labels.*.name, 'accept-slowdown') }}
      OWN_SUITE: ${{ contains(github.event.pull_request.labels.*.name, 'accept-benchmarks') }}
    steps:
      # This is the pull request merged into its base, which is that commit's first parent.
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false
          submodules: recursive
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Install the base's kernelgate
        id: install
        run: |
          if ! wanted=$(git show HEAD^1:.github/kernelgate.txt); then
            echo "::warning title=kernelgate::Nothing is gated until the base has .github/kernelgate.txt."
            exit 0
          fi
          python -m venv "$RUNNER_TEMP/gate"
          "$RUNNER_TEMP/gate/bin/pip" install --quiet "${wanted%$'\r'}"
          echo ready=true >> "$GITHUB_OUTPUT"
@NEEDS@      - name: Gate
        if: steps.install.outputs.ready
        run: |
          options=(--suite base@OPTIONS@)
          if [ "$OWN_SUITE" = true ]; then options+=(--suite tree); fi
          if [ "$ACCEPTED" = true ]; then options+=(--accept .); fi
          out="$RUNNER_TEMP/report"
          mkdir -p "$out"
          code=0
          "$RUNNER_TEMP/gate/bin/kernelgate" gate HEAD^1 HEAD --repo "$GITHUB_WORKSPACE" "${options[@]}" \
            --machine github --db "$out/results.sqlite" --markdown "$out/gate.md" --html "$out/gate.html" || code=$?
          if [ -f "$out/gate.md" ]; then cat "$out/gate.md" >> "$GITHUB_STEP_SUMMARY"; fi
          # The code is 5 instead where the base's settings say on-inconclusive = "fail".
          if [ "$code" -eq 4 ]; then
            echo "::warning title=kernelgate::The gate is inconclusive: see the job summary."
            exit 0
          fi
          exit "$code"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() && steps.install.outputs.ready }}
        with:
          name: kernelgate-gate-${{ github.event.pull_request.number }}
          path: ${{ runner.temp }}/report
          overwrite: true
