# Needs Python 3.11 or later. Everything is installed inside the checkout, except Mosquitto and Chromium.
PYTHON ?= $(shell command -v python3.11 || command -v python3)
UV := .tools/bin/uv
BIN := .venv/bin

.PHONY: install demo test test-quick lint benchmarks programs

$(UV):
	$(PYTHON) -m venv .tools
	.tools/bin/python -m pip install --quiet "uv>=0.14,<0.15"

install: $(UV)
	$(UV) sync --locked --all-extras --compile-bytecode --python $(PYTHON)

demo: install
	$(BIN)/wavefix demo

test: install programs
	$(BIN)/pytest --numprocesses 2 --dist loadfile $(PYTEST_ARGS)

test-quick: install
	$(BIN)/pytest --numprocesses 2 --dist loadfile -m "not slow" $(PYTEST_ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmarks: install programs
	$(BIN)/python -m benchmarks

# Never asks for a password: without the right to install, the tests that need these skip and say why.
programs:
	@PATH="$$PATH:/usr/sbin:/usr/local/sbin:/opt/homebrew/sbin"; \
	if command -v mosquitto && command -v mosquitto_sub && command -v chromium; then exit 0; fi >/dev/null; \
	[ "$$(id -u)" = 0 ] || sudo="sudo -n"; \
	if command -v apt-get >/dev/null; then \
		$$sudo apt-get update -qq && $$sudo apt-get install -y -qq mosquitto mosquitto-clients && \
		$$sudo apt-get install -y -qq chromium; \
	elif command -v brew >/dev/null; then brew install mosquitto; \
	else false; fi || echo "Mosquitto or Chromium could not be installed, so the tests that need it will be skipped."
