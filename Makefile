# Each target does its own set-up, on a machine with only Python, git and make.
BIN := .venv/bin

.PHONY: demo test check docs dev

demo:
	@scripts/setup --no-dev
	@$(BIN)/the-loop demo $(ARGS)

test: dev
	@test -d tests/npm/node_modules/@octokit || echo "GitHub's published contracts are not installed, so the fake \
	GitHub is not checked against them. To add that: cd tests/npm && npm install --ignore-scripts --no-package-lock"
	$(BIN)/pytest -n 4 --dist worksteal $(ARGS)

check: dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: dev
	$(BIN)/python scripts/reference.py

dev:
	@scripts/setup
