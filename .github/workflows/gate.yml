# A pull request's code runs here, so the job gets a read-only token and no secret.
# One from a fork gets no repository variable either, so every setting comes from the base's files.
name: gate

on:
  pull_request:
    types: [opened, synchronize, reopened, labeled, unlabeled]

permissions:
  contents: read

concurrency:
  group: gate-${{ github.event.pull_request.number }}
  cancel-in-progress: true

jobs:
  gate:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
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
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Install a CPU runtime
        run: |
          sudo apt-get update -qq
          sudo apt-get install -y -qq --no-install-recommends pocl-opencl-icd
      - name: Install the base's gate
        run: |
          mkdir "$RUNNER_TEMP/base"
          git archive HEAD^1 | tar -x -C "$RUNNER_TEMP/base"
          cd "$RUNNER_TEMP"
          python -m venv gate
          gate/bin/pip install --quiet ./base
      - name: Gate
        run: |
          options=(--suite base)
          if [ "$OWN_SUITE" = true ]; then options=(--suite tree); fi
          if [ "$ACCEPTED" = true ]; then options+=(--accept .); fi
          out="$RUNNER_TEMP/report"
          mkdir -p "$out"
          code=0
          "$RUNNER_TEMP/gate/bin/kernelgate" gate HEAD^1 HEAD --repo . "${options[@]}" --machine github \
            --db "$out/results.sqlite" --json "$out/gate.json" --markdown "$out/gate.md" \
            --html "$out/gate.html" || code=$?
          if [ -f "$out/gate.md" ]; then cat "$out/gate.md" >> "$GITHUB_STEP_SUMMARY"; fi
          # The code is 5 instead where the base's settings say on-inconclusive = "fail".
          if [ "$code" -eq 4 ]; then
            echo "::warning title=kernelgate::The gate is inconclusive: see the job summary."
            exit 0
          fi
          exit "$code"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: kernelgate-gate-${{ github.event.pull_request.number }}
          path: ${{ runner.temp }}/report
          overwrite: true
