NEED := end2end/scripts/need
WITH_POSTGRES := $(CURDIR)/end2end/scripts/with-postgres
TARGET := $(abspath $(or $(CARGO_TARGET_DIR),target))
PYTHON_TOOLS := $(TARGET)/python-tools
FORMAT := $(words $(wildcard migrations/sqlite/*.sql))
NODE_MODULES := end2end/node_modules/.package-lock.json

.PHONY: run release dist tools test test-airflow faults soak fuzz lint style format bench peers screenshots stored-format

run: release ## Start the demo
	@$(NEED) python3
	$(TARGET)/release/runboard demo

release: ## Build target/release/runboard
	@$(NEED) cc wasm
	cargo build --locked --release

dist: release ## Pack a tarball and a .deb into target/dist
	packaging/dist $(TARGET)/release/runboard $(TARGET)/dist

tools: $(NODE_MODULES) $(PYTHON_TOOLS)/installed ## Install what the tests need
	@$(NEED) cc wasm python3 postgres chromium redis rabbitmq curl nginx

test: tools ## Run every test, on SQLite and PostgreSQL
	$(WITH_POSTGRES) cargo test --locked --workspace
	cargo build --locked --workspace
	cd end2end && PYTHON_TOOLS=$(PYTHON_TOOLS) RUNBOARD_BIN=$(TARGET)/debug/runboard $(WITH_POSTGRES) npx playwright test

test-airflow: $(NODE_MODULES) $(TARGET)/airflow/installed ## Test against a real Airflow 3
	@$(NEED) cc wasm postgres chromium
	cargo build --locked --workspace
	cd end2end && AIRFLOW_TOOLS=$(TARGET)/airflow RUNBOARD_BIN=$(TARGET)/debug/runboard $(WITH_POSTGRES) npx playwright test --config airflow

faults: $(NODE_MODULES) ## Break servers, agents, the network and the disk, and check the guarantees
	@$(NEED) cc wasm postgres
	cargo build --locked --workspace
	cd end2end && RUNBOARD_BIN=$(TARGET)/debug/runboard scripts/with-mounts node faults/main.ts $(ARGS)

soak: release $(NODE_MODULES) ## The same with 1,000 faults; ARGS="--seed 7" gives another series
	@$(NEED) postgres
	cd end2end && RUNBOARD_BIN=$(TARGET)/release/runboard scripts/with-mounts node faults/main.ts --faults 1000 $(ARGS)

fuzz: ## Fuzz the parsers for five minutes; ARGS="-max_total_time=3600" for longer
	@$(NEED) cc
	end2end/fuzz/run $(TARGET)/fuzzing $(ARGS)

lint: style ## Check formatting, lints and types in every language
	@$(NEED) cc wasm
	cargo clippy --locked --workspace --all-targets --features runboard-fuzz/libfuzzer -- -D warnings
	cargo clippy --locked --package runboard-frontend --target wasm32-unknown-unknown -- -D warnings

style: $(NODE_MODULES) $(PYTHON_TOOLS)/installed ## The same, but for Clippy
	@$(NEED) clippy
	cargo fmt --all --check
	end2end/node_modules/.bin/biome ci
	cd end2end && npx tsc
	$(PYTHON_TOOLS)/bin/ruff check --line-length 120 examples end2end/support end2end/airflow end2end/peers
	$(PYTHON_TOOLS)/bin/mypy --strict examples
	$(PYTHON_TOOLS)/bin/shellcheck .ci/run end2end/scripts/need end2end/scripts/with-* end2end/peers/run end2end/fuzz/run end2end/fuzz/instrument packaging/dist packaging/debian/*

format: $(NODE_MODULES)
	cargo fmt --all
	end2end/node_modules/.bin/biome check --write

bench: release $(NODE_MODULES) $(PYTHON_TOOLS)/installed ## Measure; ARGS="--runs 100000 --postgres" changes the size or the database
	@$(NEED) python3 postgres chromium redis
	cd end2end && PYTHON_TOOLS=$(PYTHON_TOOLS) RUNBOARD_BIN=$(TARGET)/release/runboard DURABLE=1 $(WITH_POSTGRES) node bench/main.ts $(ARGS)

peers: release ## Measure Runboard beside the products that it competes with
	@$(NEED) venv node chromium redis
	PEERS_WORK=$(TARGET)/peers RUNBOARD_BIN=$(TARGET)/release/runboard end2end/peers/run $(ARGS)

screenshots: release $(NODE_MODULES) $(PYTHON_TOOLS)/installed ## Remake the pictures in docs/images
	@$(NEED) python3 chromium redis
	cd end2end && PYTHON_TOOLS=$(PYTHON_TOOLS) RUNBOARD_BIN=$(TARGET)/release/runboard node scripts/screenshots.ts

stored-format: $(NODE_MODULES) ## Store a database that later releases must open, as end2end/formats/$(FORMAT)
	cargo build --locked --workspace
	cd end2end && RUNBOARD_BIN=$(TARGET)/debug/runboard unshare --uts --map-root-user sh -c 'hostname example && node scripts/store-format.ts $(FORMAT)'

$(NODE_MODULES): end2end/package-lock.json
	@$(NEED) node
	cd end2end && npm ci --ignore-scripts --no-audit --no-fund

$(PYTHON_TOOLS)/installed: end2end/requirements.txt
	@$(NEED) venv
	python3 -m venv $(PYTHON_TOOLS)
	$(PYTHON_TOOLS)/bin/pip install --quiet --requirement $<
	touch $@

$(TARGET)/airflow/installed: end2end/airflow/requirements.txt
	@$(NEED) venv
	python3 -m venv $(TARGET)/airflow
	$(TARGET)/airflow/bin/pip install --quiet --requirement $<
	touch $@
