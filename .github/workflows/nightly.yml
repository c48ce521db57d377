# Its settings are repository variables: docs/ci.md lists them.
name: nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:
    inputs:
      runner:
        description: The runner's label, in place of KERNELGATE_RUNNER
      machine:
        description: The name to store, in place of KERNELGATE_MACHINE

permissions:
  contents: read
  actions: read

concurrency:
  group: nightly-${{ inputs.machine || vars.KERNELGATE_MACHINE || 'github' }}

jobs:
  nightly:
    strategy:
      fail-fast: false
      matrix:
        shard: ${{ fromJSON(vars.KERNELGATE_SHARDS || '[1]') }}
    runs-on: ${{ inputs.runner || vars.KERNELGATE_RUNNER || 'ubuntu-24.04' }}
    timeout-minutes: 350
    env:
      MACHINE: ${{ inputs.machine || vars.KERNELGATE_MACHINE || 'github' }}
      ARTIFACT: kernelgate-nightly-${{ inputs.machine || vars.KERNELGATE_MACHINE || 'github' }}-${{ matrix.shard }}
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Install a CPU runtime
        if: runner.environment == 'github-hosted'
        run: |
          sudo apt-get update -qq
          sudo apt-get install -y -qq --no-install-recommends pocl-opencl-icd
      - name: Install kernelgate
        run: |
          python -m venv "$RUNNER_TEMP/nightly"
          "$RUNNER_TEMP/nightly/bin/pip" install --quiet '.[postgres]'
      # A cache may be evicted at any time. A pull request can upload any name, so only this branch's count.
      - name: Fetch the database
        id: fetch
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          mkdir -p "$RUNNER_TEMP/report"
          gh api --method GET "repos/$GITHUB_REPOSITORY/actions/artifacts" -f name="$ARTIFACT" -f per_page=100 \
            > "$RUNNER_TEMP/artifacts.json"
          last=$(jq '[.artifacts[] | select((.expired | not) and (.workflow_run
            | .head_branch == env.GITHUB_REF_NAME and .head_repository_id == .repository_id))]
            | max_by(.created_at).workflow_run.id // empty' "$RUNNER_TEMP/artifacts.json")
          if [ -n "$last" ]; then
            gh run download "$last" --repo "$GITHUB_REPOSITORY" --name "$ARTIFACT" --dir "$RUNNER_TEMP/report"
            rm -f "$RUNNER_TEMP"/report/nightly.*
          else
            echo "::notice title=kernelgate::There is no earlier database, so this night starts one."
          fi
      - name: Nightly
        env:
          SERVER: ${{ secrets.KERNELGATE_DB }}
          BUDGET: ${{ vars.KERNELGATE_BUDGET || 3600 }}
          SHARD: ${{ matrix.shard }}/${{ strategy.job-total }}
        run: |
          out="$RUNNER_TEMP/report"
          export KERNELGATE_DB="${SERVER:-$out/results.sqlite}"
          unset SERVER
          code=0
          "$RUNNER_TEMP/nightly/bin/kernelgate" nightly HEAD --repo . --machine "$MACHINE" --budget "$BUDGET" \
            --shard "$SHARD" --json "$out/nightly.json" --markdown "$out/nightly.md" || code=$?
          if [ -f "$out/nightly.md" ]; then cat "$out/nightly.md" >> "$GITHUB_STEP_SUMMARY"; fi
          if [ "$code" -eq 0 ] && jq -e .worse "$out/nightly.json" > /dev/null; then
            echo "::warning title=kernelgate::Something got worse: see the job summary."
          fi
          exit "$code"
      # Also after a failure or a cancellation, but never in place of a history that could not be fetched.
      - uses: actions/upload-artifact@v4
        if: ${{ always() && steps.fetch.outcome == 'success' }}
        with:
          name: ${{ env.ARTIFACT }}
          path: ${{ runner.temp }}/report
          overwrite: true
