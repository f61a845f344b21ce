# Checks a team's review programs against its recorded pull requests, on every push.
# Set the repository variables DRAFTBOX_GIT and DRAFTBOX_REV to Draftbox's git URL and a commit of it.
name: Review programs
on: [push, pull_request]
permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - id: cache
        uses: actions/cache@v4
        with:
          path: ~/draftbox
          key: draftbox-${{ runner.os }}-${{ vars.DRAFTBOX_REV }}
      - name: Install Draftbox
        if: steps.cache.outputs.cache-hit != 'true'
        working-directory: ${{ runner.temp }}
        env:
          URL: ${{ vars.DRAFTBOX_GIT }}
          REV: ${{ vars.DRAFTBOX_REV }}
        run: cargo install --locked --git "$URL" --rev "$REV" --root ~/draftbox
      - run: rustup target add wasm32-wasip2
        working-directory: ${{ runner.temp }}
      - run: ~/draftbox/bin/host test review --junit results.xml
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: results
          path: results.xml
