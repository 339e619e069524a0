PYTHON ?= python3
BIN := .venv/bin

.PHONY: screenshot run notebook test generated bench lint types linked

run: .venv/ready
	$(BIN)/schedtree examples/gemm.c

notebook: .venv/ready
	$(BIN)/jupyter lab notebooks

test: .venv/ready
	$(BIN)/pytest -q -n auto

generated: .venv/ready
	$(BIN)/python docs/generate.py

bench: .venv/ready
	$(BIN)/pip install --quiet tadashi==0.5.1
	$(BIN)/python benchmarks/run.py

screenshot: .venv/ready
	$(BIN)/python docs/images/screenshot.py

lint: .venv/ready linked
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	cd build/linked && ../../$(BIN)/lint-imports ../../pyproject.toml

types: .venv/ready linked
	cd build/linked && ../../$(BIN)/mypy --config-file ../../pyproject.toml --strict -p schedtree

# Static tools cannot see through the editable install, so they read the folders linked as they are installed.
linked:
	mkdir -p build/linked/schedtree
	ln -sf $(abspath $(wildcard api/*.py) api/py.typed model explorer widgets examples) build/linked/schedtree/

.venv/ready: pyproject.toml
	test -d .venv || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@
