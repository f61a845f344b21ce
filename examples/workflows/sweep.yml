# Reviews labelled pull requests each hour, one job each. See docs/unattended.md for the secrets and variables.
# It runs on a schedule from the default branch and checks out no pull request, so a fork cannot change it.
name: Draftbox
on:
  schedule:
    - cron: "17 * * * *"
  workflow_dispatch:
permissions:
  contents: read
# Each run builds on the list of heads that the one before it saved.
concurrency: draftbox-sweep
defaults:
  run:
    shell: bash
env:
  CONFIG: ${{ github.workspace }}/.github/draftbox.toml

jobs:
  plan:
    runs-on: ubuntu-24.04
    outputs:
      matrix: ${{ steps.plan.outputs.matrix }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
          sparse-checkout: .github
      - id: binary
        uses: actions/cache@v4
        with:
          path: ~/draftbox
          key: draftbox-${{ runner.os }}-${{ vars.DRAFTBOX_REV }}
      - name: Install Draftbox
        if: steps.binary.outputs.cache-hit != 'true'
        working-directory: ${{ runner.temp }}
        env:
          URL: ${{ vars.DRAFTBOX_GIT }}
          REV: ${{ vars.DRAFTBOX_REV }}
        run: cargo install --locked --git "$URL" --rev "$REV" --root ~/draftbox
      - uses: actions/cache/restore@v4
        with:
          path: reviewed-heads.txt
          key: reviewed-heads-${{ github.run_id }}
          restore-keys: reviewed-heads-
      - id: plan
        env:
          GH_TOKEN: ${{ secrets.DRAFTBOX_TOKEN }}
        # Status 2 means that one repository could not be read. The others go on.
        run: |
          ~/draftbox/bin/host sweep --config "$CONFIG" --plan --json --reviewed reviewed-heads.txt >plan.json || [[ $? == 2 ]]
          echo "matrix=$(jq -c '.include |= map({pr, deliver})' plan.json)" >>"$GITHUB_OUTPUT"
      - uses: actions/upload-artifact@v4
        with:
          name: heads-before
          path: reviewed-heads.txt

  review:
    needs: plan
    if: fromJSON(needs.plan.outputs.matrix).include[0]
    runs-on: ubuntu-24.04
    timeout-minutes: 100
    strategy:
      fail-fast: false
      max-parallel: 4
      matrix: ${{ fromJSON(needs.plan.outputs.matrix) }}
    concurrency:
      group: draftbox-${{ matrix.pr }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
          sparse-checkout: .github
      - uses: actions/cache/restore@v4
        with:
          path: ~/draftbox
          key: draftbox-${{ runner.os }}-${{ vars.DRAFTBOX_REV }}
          fail-on-cache-miss: true
      - run: rustup target add wasm32-wasip2
        working-directory: ${{ runner.temp }}
      - name: Install the jail
        # Ubuntu 24.04 lets no unconfined program make a user namespace, which bubblewrap needs. The runner is thrown away.
        run: |
          sudo apt-get update -qq
          sudo apt-get install -y -qq bubblewrap
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - name: Review
        env:
          GH_TOKEN: ${{ secrets.DRAFTBOX_TOKEN }}
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          PR: ${{ matrix.pr }}
          DELIVER: ${{ matrix.deliver }}
          JOB: ${{ strategy.job-index }}
        # The log is public in a public repository, and the draft is not, so the run's own output stays out of it.
        run: |
          flags=(--config "$CONFIG" --json)
          [[ $DELIVER == true ]] || flags+=(--dry-run)
          status=0
          ~/draftbox/bin/host review "$PR" "${flags[@]}" --out run >summary.json 2>review.log || status=$?
          # A review that did not finish is listed with no real head, so that it waits before its next try.
          head=$(printf '%040d' 0)
          if [[ $status == [06] ]]; then head=$(jq -r .head summary.json); fi
          echo "$PR $head $(date -u +%FT%TZ)" >"head-$JOB.txt"
          # Only the host's own lines start like this. They may quote a server, so the runner takes no command from them.
          resume=$(openssl rand -hex 16)
          echo "::stop-commands::$resume"
          grep -E '^(error|hint): ' review.log || true
          echo "::$resume::"
          exit "$status"
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: heads-${{ strategy.job-index }}
          path: head-*.txt
      - if: always() && vars.DRAFTBOX_KEEP_REPORTS == 'true'
        uses: actions/upload-artifact@v4
        with:
          name: report-${{ strategy.job-index }}
          path: |
            run/report.html
            review.log

  remember:
    needs: [plan, review]
    if: always() && needs.plan.result == 'success'
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/download-artifact@v5
        with:
          pattern: heads-*
          path: heads
          merge-multiple: true
      - run: LC_ALL=C sort -u heads/*.txt >reviewed-heads.txt
      - uses: actions/cache/save@v4
        with:
          path: reviewed-heads.txt
          key: reviewed-heads-${{ github.run_id }}-${{ github.run_attempt }}
