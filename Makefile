# Every target installs what it needs into .venv. Python 3.11 or later is all that they ask for.
PYTHON ?= python3
BIN := .venv/bin
SOURCE := analysis bench cli engine providers store studies

.PHONY: install demo test lint docs bench bench-commands bench-peers bench-scoring bench-writing

install: .venv/with-local

demo: .venv/with-local
	test -f demo/study.toml || $(BIN)/hustings init assessment demo
	$(BIN)/hustings run demo/study.toml --limit 24 --report demo/report

test: .venv/with-local,test
	$(BIN)/pytest -q -n auto --maxprocesses 4

lint: .venv/with-local,test,lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/pyright

docs: .venv/with-docs
	$(BIN)/python docs/site/reference.py $(if $(CI),--check)
	$(BIN)/python -m mkdocs build --strict --config-file docs/site/mkdocs.yml

bench: bench-commands bench-peers bench-scoring bench-writing

# For some rows only: make bench-commands COMMANDS='--only report agree'
bench-commands: .venv/with-local
	$(BIN)/python -m hustings.bench.commands $(COMMANDS)

bench-peers: .venv/with-local
	$(BIN)/python -m hustings.bench.peers

bench-scoring: .venv/with-local .venv-scoring/with-peers
	$(BIN)/python -m hustings.bench.scoring --python .venv-scoring/bin/python

# For a smaller size, or other writers: make bench-writing WRITING='--persons 24 --batch 16'
bench-writing: .venv/with-local .venv-scoring/with-peers
	$(BIN)/python -m hustings.bench.writing --python .venv-scoring/bin/python $(WRITING)

.venv-scoring/with-peers: .ci/vllm-env
	.ci/vllm-env .venv-scoring
	.ci/install .venv-scoring lm-eval==0.4.13 accelerate gguf==0.19.0
	touch '$@'

$(BIN)/python:
	$(PYTHON) -m venv .venv

# The stem lists the extras.
.venv/with-%: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt -e '.[$*]'
	$(BIN)/python -m compileall -q $(SOURCE)
	touch '$@'
