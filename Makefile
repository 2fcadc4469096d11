GO ?= go
PYTHON ?= python3
COMMAND = ./cmd/replay-probe
# Modules of their own, which use reel as a stranger would.
EXAMPLES = $(patsubst %/go.mod,%,$(wildcard examples/go.mod examples/*/go.mod))

.PHONY: build test test-full lint demo wheel dist clean

build:
	$(GO) build -o build/ $(COMMAND)

# The quick tests: a slow one skips itself with needs.FullRun. Many of the rest wait on a timer
# or a child process, so four packages at once keep two cores busy.
test:
	$(GO) test -short -p 4 ./...
	@set -e; for module in $(EXAMPLES); do \
		echo "in $$module, without cgo:"; \
		(cd $$module && export CGO_ENABLED=0 && $(GO) vet ./... && $(GO) test ./...); \
	done
	$(call pytest,-m 'not slow')

# Under CI a missing package fails the tests.
pytest = @if [ -n "$$CI" ] || $(PYTHON) -c 'import numpy, pytest' 2>/dev/null; \
	then cd clients/python && $(PYTHON) -m pytest -q -rs $(1); \
	else echo 'The Python tests are skipped. To run them: $(PYTHON) -m pip install -r .ci/requirements.txt'; fi

# The tests that strike at every file or file operation, and the one that writes ten times the cap.
# The race detector makes them twenty times slower, so it gets what -short takes of them, and
# they run whole without it.
SWEEPS = 'EveryFileOperation|CrashTest|AnyOneFile|ZeroedPage|FourRecorders'

test-full:
	$(GO) test -race -timeout 60m -skip $(SWEEPS) ./...
	$(GO) test -race -timeout 60m -short -run $(SWEEPS) ./...
	$(GO) test -timeout 30m -run $(SWEEPS) ./...
	$(call pytest,-m slow)

# The other Python and C files are older than these checks, and stay out of them.
CHECKED_PYTHON = internal/app/exchange/testdata/drive_retro.py
CHECKED_C = emu/libretro/guard.c internal/testkit/testrom/testdata/puppet.c

lint:
	ruff check --no-cache $(CHECKED_PYTHON) clients/python
	ruff format --no-cache --check $(CHECKED_PYTHON) clients/python
	mypy --strict --cache-dir /dev/null --ignore-missing-imports $(CHECKED_PYTHON)
	cd clients/python && mypy --cache-dir /dev/null
	.ci/eslint/node_modules/.bin/eslint --config .ci/eslint/eslint.config.js .ci/eslint/eslint.config.js replay/viewer
	clang-tidy --quiet $(CHECKED_C) -- -Wall
	$(MAKE) -C clients/c lint
	golangci-lint run ./...
	@set -e; for module in $(EXAMPLES); do (cd $$module && golangci-lint run ./...); done

DEMO = build/demo
RP = $(DEMO)/replay-probe
say = @printf '\n== %s\n' $(1)

demo: export REEL_STORE = $(DEMO)/store
demo:
	@rm -rf $(DEMO)
	CGO_ENABLED=0 $(GO) build -o $(RP) $(COMMAND)
	$(call say,'Record ten minutes of the built-in arena. Then look at the middle.')
	$(RP) record run --bot random --seed 1 --frames 36000
	$(RP) seek run@5m --png $(DEMO)/at-5m.png
	$(call say,'Go back to frame 500 and play on differently. The old future stays.')
	$(RP) branch run@500
	$(RP) record run/root-at-500-1 --resume --bot random --seed 2 --frames 3600
	$(RP) verify run/root-at-500-1
	$(RP) ls
	$(call say,'The same run again takes almost no space.')
	$(RP) record again --bot random --seed 1 --frames 36000
	$(RP) du
	$(call say,'Under a cap old keyframes go first. No frame is lost and a pinned recording is left alone.')
	$(RP) pin run
	$(RP) record long --bot random --seed 3 --frames 108000
	$(RP) gc --cap 1MB
	$(RP) verify long
	$(call say,'Push to another store and pull into a third. Only what is new moves.')
	$(RP) push $(DEMO)/server
	$(RP) record run --resume --bot random --frames 600
	$(RP) push $(DEMO)/server
	$(RP) --store $(DEMO)/laptop pull $(DEMO)/server run
	$(RP) --store $(DEMO)/laptop verify run
	$(RP) fsck
	$(call say,'To watch these recordings in a browser:')
	@echo '$(RP) --store $(REEL_STORE) serve'

# This platform is built with cgo, which libretro cores need. The others have the arena alone.
HOST = $(shell $(GO) env GOHOSTOS)/$(shell $(GO) env GOHOSTARCH)
OTHERS = darwin/arm64 darwin/amd64 windows/amd64
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)

dist:
	@rm -rf dist
	@set -e; for platform in $(HOST) $(filter-out $(HOST),$(OTHERS)); do \
		os=$${platform%/*} arch=$${platform#*/} cgo=0; \
		if [ $$platform = $(HOST) ]; then cgo=1; fi; \
		name=replay-probe-$(VERSION)-$$os-$$arch; \
		CGO_ENABLED=$$cgo GOOS=$$os GOARCH=$$arch $(GO) build -trimpath -ldflags='-s -X main.release=$(VERSION)' -o dist/$$name/ $(COMMAND); \
		cp -R $(wildcard README.md LICENSE) docs dist/$$name/; \
		tar -C dist -czf dist/$$name.tar.gz $$name; \
		rm -r dist/$$name; \
		echo dist/$$name.tar.gz; \
	done
	@$(MAKE) --no-print-directory wheel

# The Python package, with this platform's binary in it.
wheel:
	$(PYTHON) -m pip wheel --quiet --no-deps --wheel-dir dist ./clients/python
	@ls dist/*.whl

clean:
	rm -rf build dist
