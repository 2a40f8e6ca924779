# Posts the result of mqtls-gate.yml, for forks too. It runs only the default branch's code, and treats
# the gate's artifact as text from a stranger.
name: mqtls comment

on: # zizmor: ignore[dangerous-triggers] nothing from the pull request is checked out or run
  workflow_run:
    workflows: [mqtls gate]
    types: [completed]

permissions: {}

concurrency:
  group: mqtls-comment-${{ github.event.workflow_run.head_repository.full_name }}-${{ github.event.workflow_run.head_branch }}

jobs:
  comment:
    name: Comment
    if: github.event.workflow_run.event == 'pull_request'
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      actions: read # the gate's artifact
      contents: read
      pull-requests: write # the comment
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - name: Install
        run: bash .github/mqtls-install
      # A gate that left nothing must still replace the last commit's comment.
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        continue-on-error: true
        with:
          name: mqtls-run
          path: ${{ runner.temp }}/mqtls-run
          run-id: ${{ github.event.workflow_run.id }}
          github-token: ${{ github.token }}
      - name: Comment
        env:
          GITHUB_TOKEN: ${{ github.token }}
          COMMIT: ${{ github.event.workflow_run.head_sha }}
          HEAD_REPOSITORY: ${{ github.event.workflow_run.head_repository.full_name }}
          RESULT: ${{ github.event.workflow_run.conclusion }}
          RUN_ID: ${{ github.event.workflow_run.id }}
        run: >-
          mqtls ci comment "$RUNNER_TEMP/mqtls-run" --gate virtual --commit "$COMMIT"
          --head-repository "$HEAD_REPOSITORY" --result "$RESULT" --run-id "$RUN_ID"
