name: pdlc-adhoc-loop
description: Do the work, have a person review it, merge.
nodes:
  - id: work
    title: Do the work
    tests: true
    pullRequest: true
    orSummary: true
    assignment: |
      Do what the ticket asks. Read the code around it first, and follow the repository's own conventions.

      Good work is the smallest change that solves the whole problem, at its cause, with a test that fails
      without it. Leave unrelated code alone. The pull request says what changed, why, and how you checked it.
  - id: review
    kind: gate
    title: Review
    approvesCommits: true
    onChanges: work
