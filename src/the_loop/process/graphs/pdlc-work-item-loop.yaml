name: pdlc-work-item-loop
description: From requirements to a merge, with a person at each gate.
exports: true
nodes:
  - id: phase-selection
    kind: selection
    title: Choose the phases

  - id: brainstorming
    title: Explore the problem
    gives: the options, and a recommendation
    unticked: true
    sets: [spec-chain]
    assignment: |
      Work out what the problem is before choosing a solution. Read the ticket and the code that it touches.
      Change no code yet.

      A good brainstorm states the problem without naming a solution, and sets out options that really differ,
      including the smallest one that could work. It recommends one, and says what would change your mind.
    documents:
      - path: brainstorm.md
        sections: [Problem, Options, Open questions]
        template: |
          # Brainstorm

          ## Problem
          <!-- Who is affected, what happens today, and what it costs them. -->

          ## Options
          <!-- Two to four, each with its cost and risk. Then your recommendation. -->

          ## Open questions
          <!-- What only a person can answer, or "None". -->

  - id: requirements-definition
    title: Write the requirements
    gives: what must be true, as criteria to test
    sets: [spec-chain]
    assignment: |
      Say what must be true when this is done, not how to build it. Read the code first, and change none yet.
      For a bug, reproduce it, find its root cause, and write `bugfix.md`. For anything else, write `requirements.md`.

      Each acceptance criterion is one behaviour that a test could observe, such as "AC1: When the file is empty,
      the import reports 0 rows". Cover bad input and failure too. You will have to prove each one, by its id.
      Size the document to the change: a small fix needs a few lines.
    documents:
      - path: requirements.md
        alternatives: [bugfix.md]
        sections: [Requirements | Acceptance criteria, Security considerations | Security]
        criteria: listed
        template: |
          # Requirements

          ## Summary
          <!-- Two or three sentences. They are what a reviewer sees first, often on a phone. -->

          ## Requirements
          <!-- What is needed, for whom, and why. -->

          ### Acceptance criteria
          <!-- A list, each item with its id: "- AC1: When ..., ..." -->

          ## Security considerations
          <!-- Untrusted input, secrets and permissions that this touches. If none, say why. -->

          ## Out of scope
          <!-- What a reader might expect and will not get. -->
        alternativeTemplate: |
          # Bug fix

          ## Summary
          <!-- What goes wrong, and for whom, in two or three sentences. A reviewer sees them first. -->

          ## Steps to reproduce
          <!-- The commands or input that you ran. -->

          ## Expected and actual
          <!-- What should happen, and what you saw. -->

          ## Root cause
          <!-- The file and function, why it goes wrong, and where else the same cause reaches. -->

          ## Requirements
          <!-- What must be true after the fix, and what must not change. -->

          ### Acceptance criteria
          <!-- A list, each item with its id: "- AC1: When ..., ...". One is a test that fails today. -->

          ## Security considerations
          <!-- Whether the bug could be exploited, and what the fix touches. If nothing, say why. -->

  - id: requirements-approval
    kind: gate
    title: Approve the requirements
    gives: you approve the requirements
    sets: [spec-chain]
    approves: [requirements-definition]

  - id: design
    title: Design the change
    gives: how it will be built
    sets: [spec-chain]
    assignment: |
      Decide how to build it, and change no code yet. Start from what the repository already has, and name the
      real files, functions and data that will change.

      A good design is the simplest one that meets every requirement. It says what happens when things fail, and
      which alternative you turned down and why. A colleague could build from it without asking you anything.
    documents:
      - path: design.md
        sections: [Architecture, Security design, Testing strategy | Test strategy]
        template: |
          # Design

          ## Summary
          <!-- The approach, and the one decision that a reviewer should weigh. -->

          ## Architecture
          <!-- Components, interfaces, data, and what happens on failure. -->

          ## Security design
          <!-- Each trust boundary, and what enforces it. If there is none, say why. -->

          ## Testing strategy
          <!-- What is tested at which level, and what has to be faked. -->

          ## Alternatives
          <!-- What you turned down, and why. -->

  - id: design-critic-review
    title: Answer the design's critic
    gives: a second agent's review of the design
    optIn: true
    needs: [design]
    critic: |
      Review design.md against the requirements and the code as it is today. Look for a requirement that it does
      not meet, an assumption that the code contradicts, a failure or a trust boundary that it ignores, and a
      simpler design that would do as well.
    assignment: |
      Check each finding against the design and the code. Fix the design where the critic is right. Where it is
      wrong, say why, with evidence: agreeing is not the goal.
    documents:
      - path: evidence/design-critic-review.md
        template: |
          # Design critic review

          <!-- One row for each finding. If there were none, say so. -->

          | Finding | Fixed or rejected | What changed, or why not |
          |---|---|---|

  - id: test-planning
    title: Plan the tests
    gives: a check for each criterion
    sets: [spec-chain]
    assignment: |
      Plan how you will know that it works. Give every acceptance criterion at least one check, with its input
      and its expected result. Add the edges: empty, huge, malformed, repeated, interrupted.

      A good check fails on today's code and passes only on a correct change. Prefer real components to mocks,
      and say what cannot be tested here. Leave the results empty until verification.
    documents:
      - path: testing-plan.md
        results: true
        template: |
          # Testing plan

          ## Summary
          <!-- What gives the most confidence, and what stays untested. -->

          ## Checks

          | Criterion | Check | Expected | Result |
          |---|---|---|---|

          ## Results
          <!-- Leave empty until verification. -->

  - id: design-approval
    kind: gate
    title: Approve the design and the testing plan
    gives: you approve the design and the checks
    sets: [spec-chain]
    approves: [design, test-planning]

  - id: tasks-breakdown
    title: Break it into tasks
    gives: the work as a list of commits
    sets: [spec-chain]
    assignment: |
      List the work in the order that you will do it. Each task is about one commit, brings its own test, leaves
      the repository working, and names the criteria that it serves. Put the riskiest first.

      List only what you can finish during implementation, since every box must be ticked to leave it. If the
      work needs several pull requests, group the tasks by pull request, in merge order.
    documents:
      - path: tasks.md
        tasks: listed
        template: |
          # Tasks

          <!-- One line for each: "- [ ] What to do, where, and its test (AC1)" -->

  - id: implementation
    title: Implement it
    gives: the code and its tests, on a pull request
    protected: true
    tests: true
    pullRequest: true
    assignment: |
      Build what was agreed, following the repository's own conventions. For each piece, write the test, see it
      fail, make it pass and commit. Never weaken a test to get it through, and leave unrelated code alone.

      If an approved document turns out to be wrong, correct it instead of drifting from it: people are asked
      again. The pull request says what changed, why, and how you checked it.
    documents:
      - path: tasks.md
        tasks: ticked

  - id: verification
    title: Verify it
    gives: what was run, and what it showed
    tests: true
    recordsResults: true
    assignment: |
      Show that it works. Run the tests and the linters, and then use the change as its user would. Fix what fails.

      Record only what you ran and saw: the command and the few lines of output that matter, without secrets.
      Say plainly what you could not check.
    documents:
      - path: evidence/verification.md
        template: |
          # Verification

          ## What was run
          <!-- Each command, and what it printed. -->

          ## Not verified
          <!-- What you could not check and why, or "Nothing". -->

  - id: self-review
    title: Review your own change
    gives: the agent's second look at its diff
    sets: [review-chain]
    assignment: |
      Read the whole diff against the base branch as if a stranger wrote it. Look for wrong results at the edges,
      swallowed errors, callers that you missed, tests that cannot fail, leftovers, and anything that the ticket
      did not ask for. Fix what you find, commit, and read it once more.
    documents:
      - path: evidence/self-review.md
        template: |
          # Self-review

          ## Findings
          <!-- Each with its fix. If there were none, say what you looked for. -->

  - id: critic-review
    title: Answer the critic
    gives: a second agent's review of the code
    sets: [review-chain]
    critic: |
      Review the change against the ticket and its documents. Look for wrong results, lost data, unhandled
      failures, broken callers, requirements that are not met, and tests that would pass without the change.
    assignment: |
      Reproduce each finding before you act on it. Where the critic is right, fix the cause, add a test and
      commit. Where it is wrong, say why, with evidence: agreeing is not the goal.
    documents:
      - path: evidence/critic-review.md
        template: |
          # Critic review

          <!-- One row for each finding. If there were none, say so. -->

          | Finding | Fixed or rejected | Commit, or why not |
          |---|---|---|

  - id: security-review
    title: Review its security
    gives: each input and trust boundary examined
    protected: true
    tests: true
    assignment: |
      Follow every input that the change reads to where it is used: a shell, a query, a path, a page, a log. Check
      who may call what, how secrets are kept, what a huge input costs, and each new dependency. Hold the code to
      the security design, if there is one.

      Fix what you find, with a test. If the change crosses no trust boundary, a few lines on why are enough.
    documents:
      - path: evidence/security-review.md
        template: |
          # Security review

          ## What was examined
          <!-- Each input or boundary, and what guards it. -->

          ## Findings
          <!-- Each with its fix, and any risk that remains. Or "None". -->

  - id: evidence
    title: Tie each criterion to its proof
    gives: a proof for each criterion
    sets: [review-chain]
    assignment: |
      For each acceptance criterion, name the proof that a reviewer can check in a minute: a test by its name, or
      a command and its output. If there is no requirements document, take the criteria from the ticket.
      Spell a test's name as its source does, since the daemon looks it up.

      "Implemented in x.py" is not proof. Where a criterion has none, get it now; if it is not met, ask.
    documents:
      - path: evidence/acceptance.md
        criteria: proved
        template: |
          # Acceptance

          <!-- One row for each criterion, starting with its id: "| AC1 | test_empty_file passes |" -->

          | Criterion | Proof |
          |---|---|

  - id: capability-docs
    title: Update the docs
    gives: the docs and changelog brought up to date
    sets: [review-chain]
    assignment: |
      Find each place that describes what you changed: the README, the docs, help text, examples, the changelog.
      Make it true, run the examples that you touch, and commit. Describe how the product works now, not how it
      got there. If no reader is affected, say why.
    documents:
      - path: evidence/capability-docs.md
        template: |
          # Documentation

          <!-- Each file that you updated and what it now says, or why none needed it. -->

  - id: reviewer-briefing
    title: Brief the reviewer
    gives: what to read first, and the main risk
    sets: [review-chain]
    briefing: true
    assignment: |
      Write for someone who has five minutes and none of your context: what changed and why, which files to read
      first, the decision or risk that most needs their judgement, how it was verified, and what was not. Keep it
      to one phone screen. With several pull requests, give the merge order.

  - id: human-approval
    kind: gate
    title: Approve the change
    gives: you approve the commits
    protected: true
    approvesCommits: true
    onChanges: implementation
