/* A game that does as the tests say, and that links with implementation.c.
 *
 *     driven FLAGS STATE_SIZE [serve]
 *
 * Each line of stdin is a command and its arguments, parted by tabs. It is answered by a line with
 * a number and a text. An input is one byte, and the engine crashes on 255 and refuses 254.
 */
#define _POSIX_C_SOURCE 200809L /* NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
#include "../reel.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

static reel_description description;
static reel *r;
static uint64_t world[1 << 19]; /* the first word sums up the inputs, and the second counts them */
static size_t world_size;

static const char *step(void *user, const void *input, size_t size) {
    const unsigned byte = size > 0 ? *(const unsigned char *)input : 0;
    if (byte == 255) {
        abort();
    }
    if (byte == 254) {
        return "the engine \"refuses\" 254";
    }
    if (user) {
        printf("stepping %u\n", byte);
    }
    world[0] = world[0] * 31 + byte;
    world[1]++;
    return NULL;
}

static const char *restore(void *user, const void *state, size_t size) {
    (void)user;
    if (size != world_size) {
        return "a state of the wrong size";
    }
    memcpy(world, state, size);
    return NULL;
}

static const void *snapshot(void *user, size_t *size) {
    (void)user;
    *size = world_size;
    return world;
}

static uint64_t checksum(void *user) {
    (void)user;
    return world[0] ^ world[1];
}

static const void *random_input(void *user, uint64_t seed, size_t *size) {
    static unsigned char input;
    (void)user;
    input = (unsigned char)(seed % 200);
    *size = 1;
    return &input;
}

static int serve(void) {
    static reel_callbacks engine;
    engine.description = &description;
    engine.user = &engine;
    engine.step = step;
    engine.restore = restore;
    engine.snapshot = snapshot;
    engine.checksum = description.flags & REEL_NO_CHECKSUM ? NULL : checksum;
    engine.random_input = random_input;
    printf("a banner that is still in stdio's buffer\n");
    return reel_serve(&engine);
}

/* Plays on whatever the recorder says, and returns the last that it said. */
static int play(unsigned long frames) {
    int code = REEL_OK;
    for (; frames > 0; frames--) {
        const unsigned char input = (unsigned char)(world[1] % 7);
        reel_input(r, &input, 1);
        step(NULL, &input, 1);
        reel_value(r, "count", (double)world[1]);
        code = reel_frame(r, checksum(NULL), reel_keyframe_due(r) ? world : NULL, world_size);
    }
    return code;
}

static void on_signal(int number) { (void)number; }

static void *allocate_for_ever(void *unused) {
    for (;;) {
        void *volatile memory = malloc(64);
        free(memory);
        sched_yield();
    }
    return unused;
}

/* Becomes a game with a thread, a blocked signal, a busy timer and a file that any child inherits. */
static int be_awkward(void) {
    const struct itimerval often = {{0, 500}, {0, 500}};
    struct sigaction action;
    pthread_t thread;
    memset(&action, 0, sizeof action);
    action.sa_handler = on_signal;
    sigaction(SIGALRM, &action, NULL);
    action.sa_handler = SIG_IGN;
    sigaction(SIGCHLD, &action, NULL);
    sigaddset(&action.sa_mask, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &action.sa_mask, NULL);
    if (pthread_create(&thread, NULL, allocate_for_ever, NULL) != 0 || fcntl(open("/dev/full", O_RDONLY), F_DUPFD, 40) < 0) {
        return 1;
    }
    return setitimer(ITIMER_REAL, &often, NULL);
}

static int stop_in_a_fork(void) {
    int status = 0;
    const pid_t copy = fork();
    if (copy == 0) {
        _exit(reel_stop(r));
    }
    waitpid(copy, &status, 0);
    return status;
}

static int obey(char *const *word, const char **text) {
    const unsigned long number = strtoul(word[1], NULL, 10);
    const unsigned char input = (unsigned char)number;
    int code = -1;
#define ON(command, work)              \
    if (strcmp(word[0], command) == 0) { \
        code = (work);                 \
    }
    ON("patience", (description.patience_ms = (uint32_t)number, 0))
    ON("start", (r = reel_start(word[1], word[2], word[3], &description, world, world_size), !r))
    ON("play", play(number))
    ON("input", reel_input(r, &input, 1))
    ON("frame", reel_frame(r, 0, NULL, 0))
    ON("value", reel_value(r, word[1], strtod(word[2], NULL)))
    ON("due", reel_keyframe_due(r))
    ON("mark", reel_mark(r, word[1], word[2]))
    ON("meta", reel_meta(r, word[1], word[2]))
    ON("report", reel_report(r, word[2], (uint32_t)number))
    ON("on-crash", reel_report_on_crash(r, word[2], (uint32_t)number))
    ON("wait", reel_wait(r, (uint32_t)number))
    ON("error", (*text = reel_error(r), 0))
    ON("warning", (*text = reel_warning(r), 0))
    ON("name", (*text = reel_name(r), 0))
    ON("stop", (code = reel_stop(r), r = NULL, code))
    ON("stop-in-a-fork", stop_in_a_fork())
    ON("close-stdio", close(0) + close(1) + close(2))
    ON("be-awkward", be_awkward())
    ON("pad", reel_pad(word[2], strlen(word[2]), (uint32_t)number))
    return code;
}

/* Reads a line and parts it in place, with \x01 standing for a newline. Returns 0 at the end. */
static int read_words(int from, char **word, int count) {
    static char line[4096];
    size_t size = 0;
    int next = 1;
    for (int i = 0; i < count; i++) {
        word[i] = i == 0 ? line : &line[sizeof line - 1];
    }
    while (size < sizeof line - 1) {
        const ssize_t got = read(from, &line[size], 1);
        if (got == 0) {
            return 0;
        }
        if (got < 0) {
            continue; /* the timer */
        }
        if (line[size] == '\n') {
            break;
        }
        if (line[size] == '\t' && next < count) {
            line[size] = 0;
            word[next++] = &line[size + 1];
        } else if (line[size] == 1) {
            line[size] = '\n';
        }
        size++;
    }
    line[size] = 0;
    return 1;
}

int main(int argc, char **argv) {
    static const reel_region regions[] = {{"sum", &world[0], 0x100, 8}, {"the \"count\"", &world[1], 0x200, 8}};
    char *word[4];
    int commands = -1;
    int answers = -1;
    if (argc < 3) {
        return 2;
    }
    description.name = "driven \"game\" \\";
    description.regions = regions;
    description.region_count = 2;
    description.flags = (uint32_t)strtoul(argv[1], NULL, 10);
    description.patience_ms = 120000; /* a loaded machine is not a stuck recorder */
    world_size = strtoul(argv[2], NULL, 10);
    if (argc > 3) {
        return serve();
    }
    commands = fcntl(0, F_DUPFD_CLOEXEC, 20);
    answers = fcntl(1, F_DUPFD_CLOEXEC, 20);
    while (read_words(commands, word, 4)) {
        const char *text = NULL;
        const int code = obey(word, &text);
        dprintf(answers, "%d %s\n", code, text ? text : "");
    }
    return 0;
}
