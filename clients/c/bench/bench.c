/* Times what recording costs a game with a state of 1 MB, beside plain writes to a pipe.
 *
 *     bench STORE [ROUNDS [STATE_BYTES]]
 *
 * Each round plays 30 frames into the recorder, the last with a keyframe, and the same 30 into a
 * pipe whose reader throws all away: 24 bytes a frame, and then the state. The calls are timed by
 * the clock, so that any waiting counts. It does that at three paces, since the dear part of a
 * write is waking a reader that has had time to fall asleep.
 */
#define _POSIX_C_SOURCE 200809L /* NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
#define REEL_IMPLEMENTATION
#include "../reel.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { MAX_STATE = 64 << 20, EVERY = 30, SMALL = 24, MAX_ROUNDS = 10000 };

static unsigned char state[MAX_STATE];
static size_t state_size = 1000000;

/* Microseconds in each round: the mean of its plain frames, and its keyframe. */
typedef struct Times {
    double frame[MAX_ROUNDS];
    double keyframe[MAX_ROUNDS];
} Times;

/* The microseconds of a frame that go to its step, and to waiting for the screen. */
typedef struct Pace {
    const char *name;
    double busy;
    long idle;
    long share; /* it gets one round in so many */
} Pace;

static void require(int truth, const char *why) {
    if (!truth) {
        (void)fprintf(stderr, "bench: %s\n", why);
        exit(1);
    }
}

static double now(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return (double)t.tv_sec * 1e6 + (double)t.tv_nsec / 1e3;
}

static uint64_t next_random(void) {
    static uint64_t seed = 1;
    seed = seed * 6364136223846793005U + 1442695040888963407U;
    return seed >> 33;
}

/* Changes a few bytes, and stays busy for the rest of the frame. */
static void step(double microseconds) {
    const double end = now() + microseconds;
    for (int i = 0; i < 16; i++) {
        state[next_random() % state_size]++;
    }
    while (now() < end) {
    }
}

static void rest(long microseconds) {
    const struct timespec t = {0, microseconds * 1000};
    if (microseconds > 0) {
        nanosleep(&t, NULL);
    }
}

static int start_reader(void) {
    int ends[2];
    pid_t reader = 0;
    require(pipe(ends) == 0, "no pipe");
    reader = fork();
    require(reader >= 0, "no fork");
    if (reader == 0) {
        close(ends[1]);
        while (read(ends[0], state, state_size) > 0) {
        }
        _exit(0);
    }
    close(ends[0]);
    return ends[1];
}

static void count(Times *times, long round, int frame, double spent) {
    if (frame < EVERY) {
        times->frame[round] = (frame > 1 ? times->frame[round] : 0) + spent / (EVERY - 1);
    } else {
        times->keyframe[round] = spent;
    }
}

static void write_round(int to, const Pace *pace, Times *times, long round) {
    for (int i = 1; i <= EVERY; i++) {
        const size_t size = i < EVERY ? (size_t)SMALL : state_size;
        double before = 0;
        step(pace->busy);
        before = now();
        require(write(to, state, size) == (ssize_t)size, "a short write");
        count(times, round, i, now() - before);
        rest(pace->idle);
    }
}

static void record_round(reel *r, const Pace *pace, Times *times, long round) {
    for (int i = 1; i <= EVERY; i++) {
        const uint64_t input = next_random() % 4;
        double before = now();
        double spent = 0;
        reel_input(r, &input, sizeof input);
        spent = now() - before;
        step(pace->busy);
        before = now();
        reel_frame(r, input, reel_keyframe_due(r) ? state : NULL, state_size);
        count(times, round, i, spent + now() - before);
        rest(pace->idle);
    }
}

static int by_value(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* Prints one line, and says whether the ratio of the medians is within the target. */
static int compare(const char *what, double *recorded, double *written, long rounds, double target) {
    const long middle = rounds / 2;
    qsort(recorded, (size_t)rounds, sizeof *recorded, by_value);
    qsort(written, (size_t)rounds, sizeof *written, by_value);
    printf("  %-9s %8.2f us, write %8.2f us: %.2f times (target %.1f); slowest %.0f us, write %.0f us\n", what,
           recorded[middle], written[middle], recorded[middle] / written[middle], target, recorded[rounds - 1],
           written[rounds - 1]);
    return recorded[middle] <= target * written[middle];
}

int main(int argc, char **argv) {
    static Times recorded;
    static Times written;
    static reel_description description;
    static const Pace paces[] = {
        {"60 frames a second", 4000, 12600, 10}, {"1,000 frames a second", 1000, 0, 1}, {"Full speed", 0, 0, 1}};
    const long most = argc > 2 ? strtol(argv[2], NULL, 10) : 200;
    int met = 1;
    int to = -1;
    reel *r = NULL;
    double before = 0;

    state_size = argc > 3 ? strtoul(argv[3], NULL, 10) : state_size;
    require(argc >= 2 && most > 0 && most <= MAX_ROUNDS && state_size > 0 && state_size <= MAX_STATE,
            "usage: bench STORE [ROUNDS [STATE_BYTES]]");
    to = start_reader();
    for (size_t i = 0; i < state_size; i++) {
        state[i] = (unsigned char)(next_random() % 16);
    }
    description.name = "bench";
    description.keyframe_every = EVERY;
    before = now();
    r = reel_start(NULL, argv[1], "bench", &description, state, state_size);
    printf("reel_start: %.1f ms\n", (now() - before) / 1e3);

    for (size_t p = 0; p < sizeof paces / sizeof *paces; p++) {
        const long rounds = (most + paces[p].share - 1) / paces[p].share;
        for (long round = 0; round < rounds; round++) {
            write_round(to, &paces[p], &written, round);
            record_round(r, &paces[p], &recorded, round);
        }
        if (reel_wait(r, 60000) != REEL_OK) {
            require(0, reel_error(r) ? reel_error(r) : reel_warning(r));
        }
        printf("%s, medians of %ld rounds:\n", paces[p].name, rounds);
        met &= compare("frame", recorded.frame, written.frame, rounds, 3);
        met &= compare("keyframe", recorded.keyframe, written.keyframe, rounds, 1.5);
    }
    reel_stop(r);
    require(met, "a target was missed");
    return 0;
}
