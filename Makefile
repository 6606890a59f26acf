# Each target does its own set-up, in .venv.

PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check
COMPILED := $(wildcard $(foreach folder,gateway gateway/* policyd/runtimes protocols protocols/*,$(folder)/*.pyx $(folder)/*.pxd $(folder)/*.h))
COMPILED += $(wildcard $(patsubst %.pxd,%.py,$(filter %.pxd,$(COMPILED))))

.PHONY: demo test lint bench fuzz simulate clean

demo: .venv/.built
	@$(BIN)/wakegate demo

test: .venv/.built .venv/.tools
	$(BIN)/pytest --numprocesses=3 --dist=worksteal $(ARGS)

lint: .venv/.built .venv/.tools
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.built .venv/.tools
	$(BIN)/python -m bench $(ARGS)

fuzz: .venv/.built .venv/.tools
	$(BIN)/python -m fuzz $(ARGS)

simulate: .venv/.built
	$(BIN)/python -m simulation $(ARGS)

clean:
	rm -rf .venv build dist *.egg-info
	find gateway policyd protocols -name '*.so' -delete

$(BIN)/pip:
	$(PYTHON) -m venv .venv
	$(INSTALL) 'pip>=25.1'

.venv/.built: pyproject.toml setup.py $(COMPILED) | $(BIN)/pip
	@echo "Building Wakegate in .venv; this takes about a minute."
	@$(INSTALL) --editable . >.venv/build.log 2>&1 || { cat .venv/build.log; exit 1; }
	@touch $@

.venv/.tools: pyproject.toml | $(BIN)/pip
	$(INSTALL) --group dev
	@touch $@
