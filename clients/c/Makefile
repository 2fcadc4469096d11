# The tests are Go's: go test ./clients/c
GO ?= go
CFLAGS ?= -O2 -g
STRICT = -std=c99 -Wall -Wextra -Werror
OUT = ../../build/c
CLIP = $$(replay-probe --store developer ls | sed 's/ .*//;q')
SOURCES = example/gems.c bench/bench.c $(wildcard testdata/*.c)

export PATH := $(abspath $(OUT)):$(PATH)

.PHONY: example bench lint programs

programs:
	CGO_ENABLED=0 $(GO) build -o $(OUT)/ ../../cmd/replay-probe
	$(CC) $(STRICT) $(CFLAGS) -o $(OUT)/gems example/gems.c
	$(CC) $(STRICT) $(CFLAGS) -o $(OUT)/bench bench/bench.c

# The game crashes on a player's machine, and its developer replays that from the bundle alone.
example: programs
	@rm -rf $(OUT)/example && mkdir $(OUT)/example
	@printf '\n== The game crashes. Its recorder writes the bundle, and then lets go of the pipe to cat.\n'
	cd $(OUT)/example && gems play player crash.reel 2>&1 | cat
	@printf '\n== On another store: the frame before the crash, and then the crash again.\n'
	cd $(OUT)/example && replay-probe --store developer import crash.reel
	cd $(OUT)/example && replay-probe --store developer ls
	cd $(OUT)/example && replay-probe --store developer seek $(CLIP)@crash --machine 'gems serve' --png before.png
	cd $(OUT)/example && ! replay-probe --store developer seek $(CLIP)@end --machine 'gems serve'

bench: programs
	@rm -rf $(OUT)/bench-store
	bench $(OUT)/bench-store

lint:
	clang-tidy --quiet --header-filter='reel\.h' $(SOURCES) -- -std=c99 -Wall -Wextra
	@# What the header exports is promised, so the manual must have it.
	@mkdir -p $(OUT) && $(CC) $(STRICT) -c -o $(OUT)/implementation.o testdata/implementation.c
	@set -e; names=$$(nm -gj --defined-only $(OUT)/implementation.o); for name in $$names; do \
		grep -qF "\`$$name\`" ../../docs/c.md || { echo "reel.h exports $$name, which docs/c.md lacks"; exit 1; }; \
	done
