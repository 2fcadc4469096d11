/* The implementation in a file of its own, after the system's headers have settled what they declare. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "../reel.h"
#define REEL_IMPLEMENTATION
#include "../reel.h" /* NOLINT(readability-duplicate-include) */
