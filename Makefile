PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PYTEST := $(BIN)/pytest -n 6 --dist worksteal
# Their tests start many processes each, so they run with the slow ones.
LONG := $(addprefix tests/end_to_end/test_,serve.py service.py resource_limits.py guides.py scripts.py parses.py python_api.py) \
	$(addprefix tests/outputs/test_,delivery.py updates.py conditions.py alerts.py history.py) \
	tests/engine/test_model.py tests/engine/test_patterns.py tests/store/test_damage.py tests/store/test_copying.py tests/released

.PHONY: run test test-slow test-lowest lint install-check deb guest-check container-check bench bench-quick bench-scale bench-daemon bench-interfaces bench-freshness bench-indexes bench-content bench-history bench-mirror bench-render bench-cluster torture soak

# Read from the environment, so that the shell never interprets the URL.
run: export CRAWL_URL = $(value URL)
run: $(VENV)/.runtime
	@test -n "$$CRAWL_URL" || { echo "usage: make run URL=https://example.com/ [ARGS='--depth 2']" >&2; exit 2; }
	@$(BIN)/crawld crawl "$$CRAWL_URL" $(ARGS)

# Most tests wait, so more run at once than there are cores; idle workers take over what is left.
# Compiled first, or under PYTHONDONTWRITEBYTECODE each crawld that a test starts would compile the package again.
test: $(VENV)/.dev
	$(BIN)/python -m compileall -q daemon
	$(PYTEST) -m "not slow" $(addprefix --ignore=,$(LONG)) $(ARGS)

# Archive players, which pin old libraries.
.venv-replay/.done:
	$(PYTHON) -m venv .venv-replay
	.venv-replay/bin/pip install --quiet pywb wacz 'setuptools<80'
	touch $@

# A React site, and Docsify.
.cache/react_shop/dist/index.html: $(wildcard tests/support/react_shop/*)
	mkdir -p .cache
	cp -r tests/support/react_shop .cache
	cd .cache/react_shop && npm install --silent --ignore-scripts --no-audit --no-fund && npx vite build --logLevel error

.cache/vitepress_manual/.vitepress/dist/index.html: $(wildcard tests/support/vitepress_manual/*)
	mkdir -p .cache
	cp -r tests/support/vitepress_manual .cache
	cd .cache/vitepress_manual && npm install --silent --ignore-scripts --no-audit --no-fund && npx vitepress build >/dev/null

.cache/node_modules/axe-core/axe.min.js:
	npm install --prefix .cache --silent --ignore-scripts --no-audit --no-fund --no-save axe-core@4

test-slow: $(VENV)/.dev .venv-replay/.done .cache/node_modules/axe-core/axe.min.js .cache/react_shop/dist/index.html .cache/vitepress_manual/.vitepress/dist/index.html
	$(BIN)/python -m compileall -q daemon
	$(PYTEST) -m "not slow" $(LONG) $(ARGS)
	$(PYTEST) -m slow --timeout 600 $(ARGS)
	$(PYTEST) -m "not slow and not each_store" --postgres -k postgres tests/engine tests/features $(ARGS)
	$(PYTEST) -m "not slow" --curl $(addprefix --ignore=,$(LONG)) tests/engine tests/features $(ARGS)

# The parts that lean on libraries, with the oldest versions of those that crawld allows.
test-lowest:
	$(PYTHON) -m venv .venv-lowest
	$(PYTHON) tests/lowest_versions.py > .venv-lowest/constraints.txt
	.venv-lowest/bin/pip install --quiet --constraint .venv-lowest/constraints.txt --editable '.[dev]'
	.venv-lowest/bin/pytest -n 6 --dist worksteal -m "not slow" tests/parse tests/compare tests/seeds tests/http tests/workers tests/rules tests/settings \
		tests/outputs tests/engine/test_access.py tests/end_to_end/test_serve.py tests/store/test_store.py

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.runtime: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[all]'
	@touch $@

$(VENV)/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[dev]'
	@touch $@ $(VENV)/.runtime

torture: $(VENV)/.dev
	$(BIN)/python -m tests.torture $(ARGS)

soak: $(VENV)/.dev
	$(BIN)/python -m tests.torture.soak $(ARGS)

# Installs from a wheel and from git, outside the checkout, and crawls with each.
install-check: $(VENV)/.dev
	$(BIN)/python -m tests.install_check

deb: $(VENV)/.dev
	$(BIN)/python systemd/debian/build.py

# The service under a real systemd, in a virtual machine. Needs root, debootstrap and qemu-system-x86.
guest-check: deb
	$(BIN)/python -m tests.guest $(ARGS)

# Needs root, debootstrap and buildah.
container-check: $(VENV)/.dev
	$(BIN)/python -m tests.container_check

.venv-peers/.ready:
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install --quiet scrapy 'scrapling[fetchers]' 'crawlee[parsel,playwright]'
	@touch $@

bench: $(VENV)/.dev .venv-peers/.ready
	$(BIN)/python -m tests.bench.peers --python $(CURDIR)/.venv-peers/bin/python $(ARGS)

bench-quick: $(VENV)/.dev
	$(BIN)/python -m compileall -q daemon
	$(BIN)/python -m tests.bench.quick $(ARGS)

bench-scale: $(VENV)/.dev
	$(BIN)/python -m tests.bench.scale $(ARGS)

bench-daemon: $(VENV)/.dev
	$(BIN)/python -m tests.bench.daemon $(ARGS)

bench-interfaces: $(VENV)/.dev
	$(BIN)/python -m compileall -q daemon
	$(BIN)/python -m tests.bench.interfaces $(ARGS)

bench-freshness: $(VENV)/.dev
	$(BIN)/python -m compileall -q daemon
	$(BIN)/python -m tests.bench.freshness $(ARGS)

bench-indexes: $(VENV)/.dev
	$(BIN)/python -m compileall -q daemon
	$(BIN)/python -m tests.bench.indexes $(ARGS)

bench-content: $(VENV)/.dev
	$(BIN)/python -m tests.bench.content $(ARGS)

bench-history: $(VENV)/.dev
	$(BIN)/python -m tests.bench.history $(ARGS)

bench-mirror: $(VENV)/.dev
	$(BIN)/python -m tests.bench.mirror

bench-render: $(VENV)/.dev .venv-peers/.ready .cache/react_shop/dist/index.html
	$(BIN)/python -m tests.bench.render $(CURDIR)/.venv-peers/bin/python

bench-cluster: $(VENV)/.dev
	$(BIN)/python -m tests.bench.cluster $(ARGS)
