PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

PLATFORMS := x86_64-manylinux_2_28 aarch64-manylinux_2_28 aarch64-apple-darwin x86_64-pc-windows-msvc

.PHONY: setup demo test lint bench platforms

setup: .venv/installed

# tensorflow-recommenders comes without its dependencies, which do not resolve on macOS.
.venv/installed: requirements.txt pyproject.toml .python-version
	$(PYTHON) -m venv --clear .venv
	$(BIN)/pip install --quiet --requirement requirements.txt
	$(BIN)/pip install --quiet --no-deps tensorflow-recommenders==0.7.7 --editable .
	touch $@

demo: setup
	$(BIN)/tdar demo

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# One thread for each of the two test processes, which is quicker than letting them compete.
test: lint
	OPENBLAS_NUM_THREADS=1 TF_NUM_INTRAOP_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

# DATA names a folder of real reviews; without it only generated data is timed.
bench: setup
	$(BIN)/python -m benchmarks $(if $(DATA),--data $(DATA))

# Asks the package index whether the package, and what `make setup` pins, have wheels wherever the README says.
platforms: setup
	@for platform in $(PLATFORMS); do for file in pyproject.toml requirements.txt; do \
		echo "$$platform: $$file"; \
		MACOSX_DEPLOYMENT_TARGET=14.0 $(BIN)/uv pip compile $$file --quiet --only-binary :all: \
			--python-platform $$platform > /dev/null || exit 1; \
	done; done
