# Needs Python 3.11 to 3.13, git and make. `make PYTHON=/path/to/python` chooses the interpreter.
SUPPORTED := import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 14))
PYTHON ?= $(shell for name in python3 python3.13 python3.12 python3.11; do \
	$$name -c '$(SUPPORTED)' 2>/dev/null && echo $$name && break; done)

BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode
# Holds the folder that the environment was made in, since its scripts name that folder.
READY := .venv/made-in
export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: setup repro test lint ui bench pins
setup: $(READY)

repro: setup
	$(BIN)/dvc repro

test: setup
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 \
		$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile $(ARGS)

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

ui: setup
	$(BIN)/cmbml publish --ui $(ARGS)

bench: export CMBML_NAMASTER_PYTHON ?= $(wildcard $(CURDIR)/.tools/bin/python)
bench: setup
	$(BIN)/python -m benchmarks $(ARGS)

# After a change to the dependencies in pyproject.toml. ARGS=--upgrade moves every pin.
pins:
	$(BIN)/uv pip compile pyproject.toml --quiet --all-extras --universal --python-version 3.11 \
		--no-annotate --custom-compile-command "make pins" --output-file requirements.txt $(ARGS)

ifneq ($(shell cat $(READY) 2>/dev/null || pwd -P),$(CURDIR))
.PHONY: moved
$(READY): moved
moved:
	rm -r .venv
endif

$(READY): pyproject.toml requirements.txt
	@test -n "$(PYTHON)" || { echo "error: found no Python 3.11 to 3.13; set PYTHON" >&2; exit 1; }
	test -x $(BIN)/pip || "$(PYTHON)" -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --constraint requirements.txt uv
	$(INSTALL) --requirements requirements.txt --editable .
	$(BIN)/python -m compileall -q src
	pwd -P > $@
