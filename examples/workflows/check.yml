# Says what each pull request's tests show. It holds no secret, so it is safe on forks. See docs/check.md.
name: Draftbox check
on:
  pull_request:
  # A push to the target branch keeps the set-up in the cache for its pull requests.
  push:
    branches: [main]
permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: OWNER/draftbox@REVISION
