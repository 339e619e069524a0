PYTHON ?= python3
BIN := .venv/bin

.PHONY: screenshot run notebook test generated bench lint types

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

lint: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .

# mypy cannot see through the editable install, so it reads the folders linked as they are installed.
types: .venv/ready
	mkdir -p build/types/schedtree
	ln -sf $(abspath $(wildcard api/*.py) api/py.typed model explorer widgets examples) build/types/schedtree/
	cd build/types && ../../$(BIN)/mypy --config-file ../../pyproject.toml --strict -p schedtree

.venv/ready: pyproject.toml
	test -d .venv || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@
