name: Model gates
on:
  pull_request:
    types: [opened, synchronize, reopened, labeled, unlabeled]
permissions:
  contents: read
jobs:
  gates:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install -r requirements.txt
      - name: Take the target branch's baselines
        if: ${{ !contains(github.event.pull_request.labels.*.name, 'new-baseline') }}
        run: |
          git fetch --depth=1 origin "$GITHUB_BASE_REF"
          git worktree add --detach "$RUNNER_TEMP/target" FETCH_HEAD
          echo "BASELINES=$RUNNER_TEMP/target/modelgate-baselines" >> "$GITHUB_ENV"
      - name: Gate the models
        run: pytest --modelgate-strict --modelgate-baselines="${BASELINES:-modelgate-baselines}"
      - uses: actions/upload-artifact@v6
        if: ${{ !cancelled() }}
        with:
          name: modelgate-report
          path: modelgate-report/
