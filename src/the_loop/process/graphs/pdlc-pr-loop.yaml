name: pdlc-pr-loop
description: Get one pull request of a larger work item ready.
merges: false
nodes:
  - id: work
    title: Get the pull request ready
    tests: true
    pullRequest: true
    assignment: |
      You own one pull request of a larger work item, and the checkout is its branch. Its description gives your
      scope. Other agents own the rest, so stay inside it, and ask if it cannot be done without them.

      Finish the change, with tests, and publish it with `the-loop pr push`. Open no other pull request, and
      leave the parent's documents alone. A person approves all of the item's pull requests together, later.
