name: Draftbox check
description: Says what a pull request's tests show. It needs no model and no secret, so it is safe on forks.
inputs:
  budget:
    description: How long the tests may take after their set-up, such as 90s or 10m
    default: 5m
  fail:
    description: Whether a broken build or test fails the job
    default: "true"
outputs:
  json:
    description: The path of the answers as JSON
    value: ${{ steps.check.outputs.json }}

runs:
  using: composite
  steps:
    - id: source
      shell: bash
      run: |
        cd "$GITHUB_ACTION_PATH"
        hash=$(find -L Cargo.toml Cargo.lock host guest-sdk prompts wit -type f -print0 | sort -z | xargs -0 sha256sum | sha256sum)
        echo "hash=${hash%% *}" >>"$GITHUB_OUTPUT"
    - id: binary
      uses: actions/cache@v4
      with:
        path: ~/draftbox
        key: draftbox-${{ runner.os }}-${{ runner.arch }}-${{ steps.source.outputs.hash }}
    - name: Install Draftbox
      if: steps.binary.outputs.cache-hit != 'true'
      shell: bash
      # From its own folder, where no toolchain file or cargo setting of the pull request applies.
      run: cd "$GITHUB_ACTION_PATH" && cargo install --locked --path . --root ~/draftbox
    - name: Install the jail
      shell: bash
      # Ubuntu 24.04 lets no unconfined program make a user namespace, which bubblewrap needs. The runner is thrown away.
      run: |
        sudo apt-get update -qq
        sudo apt-get install -y -qq bubblewrap
        sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0 || true
    - name: Keep the set-up
      uses: actions/cache@v4
      with:
        path: |
          ~/.cache/draftbox/packages
          ~/.cache/draftbox/sitl/projects
        key: draftbox-set-up-${{ runner.os }}-${{ github.event.pull_request.base.sha || github.sha }}
        restore-keys: draftbox-set-up-${{ runner.os }}-
    - id: check
      name: Check
      shell: bash
      env:
        BUDGET: ${{ inputs.budget }}
        FAIL: ${{ inputs.fail }}
        HEAD_SHA: ${{ github.event.pull_request.head.sha }}
      run: PATH=~/draftbox/bin:$PATH "$GITHUB_ACTION_PATH/scripts/action-check"
