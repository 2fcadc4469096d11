//go:build cgo

#include "host.h"

#include <stdio.h>

// Imports are not rewritten on macOS, so a core sees the real clock. Its prints
// go to stderr with the rest of C's: Go writes to descriptor 1 without stdio.
bool host_isolate(struct host *h) {
	stdout = stderr;
	h->thread_bound = true;
	return true;
}
