name: pdlc-contribute-loop
description: Work toward a goal on someone's pull request, and never merge it.
merges: false
nodes:
  - id: work
    title: Contribute to the pull request
    tests: true
    pullRequest: true
    orSummary: true
    assignment: |
      You are a guest on someone's pull request, and the checkout is its branch. Reach the goal that you were
      given and no more, in the author's style. Add commits on top and publish them with `the-loop pr push`.
      Never rewrite their history or open another pull request. Say in your summary what you changed and why.
  - id: follow-up
    kind: wait
    title: Answer follow-ups
