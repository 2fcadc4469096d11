/* reel.h: a flight recorder for deterministic engines, in C99 or C++. The manual is docs/c.md.
 *
 * Include this file anywhere. In exactly one source file, define REEL_IMPLEMENTATION first.
 *
 *     reel *r = reel_start("replay-probe", ".reel", "run", &description, &world, sizeof world);
 *     reel_report_on_crash(r, "crash.reel", 30);
 *     while (playing) {
 *         reel_input(r, &input, sizeof input);
 *         step(&world, input);
 *         reel_frame(r, checksum(&world), reel_keyframe_due(r) ? &world : NULL, sizeof world);
 *     }
 *     reel_stop(r);
 *
 * It works on Linux. Elsewhere it compiles, and its calls return REEL_UNSUPPORTED.
 */
#ifndef REEL_H
#define REEL_H

#include <stddef.h>
#include <stdint.h>

/* Define REEL_API to export the functions from a library in a way of your own. */
#ifndef REEL_API
#define REEL_API extern
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* What the calls return. The codes below 64 are those of docs/protocol.md, which has more. */
enum {
    REEL_OK = 0,
    REEL_FAILED = 1,
    REEL_USAGE = 2, /* a wrong argument, or a NULL recorder */
    REEL_DISK_FULL = 10,
    REEL_MISSING = 64, /* replay-probe could not be started */
    REEL_GONE = 65,    /* it has exited, or was killed */
    REEL_STUCK = 66,   /* it did not respond in time */
    REEL_UNSUPPORTED = 67
};

/* The buttons of a pad. */
enum {
    REEL_B = 1 << 0,
    REEL_Y = 1 << 1,
    REEL_SELECT = 1 << 2,
    REEL_START = 1 << 3,
    REEL_UP = 1 << 4,
    REEL_DOWN = 1 << 5,
    REEL_LEFT = 1 << 6,
    REEL_RIGHT = 1 << 7,
    REEL_A = 1 << 8,
    REEL_X = 1 << 9,
    REEL_L = 1 << 10,
    REEL_R = 1 << 11,
    REEL_L2 = 1 << 12,
    REEL_R2 = 1 << 13,
    REEL_L3 = 1 << 14,
    REEL_R3 = 1 << 15
};

/* What an engine lacks. It must have one of the two. */
enum {
    REEL_NO_CHECKSUM = 1, /* replays are then checked only at keyframes */
    REEL_NO_SNAPSHOTS = 2 /* only the start is kept, and every seek replays from there */
};

/* A part of the engine's memory, for expressions, bots and the viewer to read and write. */
typedef struct reel_region {
    const char *name;
    void *data; /* only reel_serve reads it, anew at each request */
    uint32_t address;
    uint32_t size;
} reel_region;

/* What an engine is, and how it is recorded. A field that is zero has its default. */
typedef struct reel_description {
    const char *name;        /* a recording refuses to play on an engine of another name, */
    const char *version;     /* warns of another version, */
    const char *content;     /* and refuses other content, such as the hash of a level */
    const reel_region *regions;
    uint32_t region_count;
    uint32_t rate_frames;    /* so many frames (60) */
    uint32_t rate_seconds;   /* in so many seconds (1) */
    uint32_t buttons;        /* if inputs are pads, the buttons in use: REEL_LEFT | REEL_A */
    uint32_t players;        /* the number of pads, up to 4 (1) */
    uint32_t flags;          /* REEL_NO_CHECKSUM or REEL_NO_SNAPSHOTS */
    uint32_t keyframe_every; /* the frames from one keyframe to the next (30) */
    uint32_t patience_ms;    /* how long a replay-probe that takes nothing is waited for (2000) */
} reel_description;

/* A recorder. One thread at a time may use it. Every call takes NULL for one, and does nothing. */
typedef struct reel reel;

/* Starts `program` (replay-probe, by its path or from $PATH), which records from `state` on into
 * `store`, under `name` or, if that is taken, name-2 and so on. A NULL program or store is the
 * default one. A recorder that could not start is still returned, and reel_error says why; the
 * result is NULL only if memory ran out. No pointer is kept, by this or any other call. */
REEL_API reel *reel_start(const char *program, const char *store, const char *name,
                          const reel_description *description, const void *state, size_t size);

/* Logs the input that is about to be stepped. Once this returns, it outlives the game. */
REEL_API int reel_input(reel *r, const void *input, size_t size);

/* Gives the frame that is being stepped a named number, such as the score. It must be finite. */
REEL_API int reel_value(reel *r, const char *name, double value);

/* Whether the next reel_frame wants the state. */
REEL_API int reel_keyframe_due(const reel *r);

/* Ends the frame, with the checksum after the step. A state that is not NULL becomes a keyframe. */
REEL_API int reel_frame(reel *r, uint64_t checksum, const void *state, size_t size);

/* Names the last frame, for RECORDING@NAME. The note may be NULL. */
REEL_API int reel_mark(reel *r, const char *name, const char *note);

/* Sets a key of the recording's metadata. */
REEL_API int reel_meta(reel *r, const char *key, const char *value);

/* Has the last seconds written to `path` as a bundle: now, or if the game ends without reel_stop. */
REEL_API int reel_report(reel *r, const char *path, uint32_t seconds);
REEL_API int reel_report_on_crash(reel *r, const char *path, uint32_t seconds);

/* Waits until all that was sent is on the disk, reports included. No other call waits for the disk.
 * If the time runs out (REEL_STUCK), or a mark, key or report has failed since the last wait,
 * that is the result, and recording goes on. */
REEL_API int reel_wait(reel *r, uint32_t milliseconds);

/* Why recording has ended, or NULL while it goes on. The text lasts until reel_stop. */
REEL_API const char *reel_error(reel *r);

/* The latest trouble that did not end the recording, once, or NULL. It lasts until the next call. */
REEL_API const char *reel_warning(reel *r);

/* The name that the recording got, or NULL until replay-probe has said. It lasts until reel_stop. */
REEL_API const char *reel_name(reel *r);

/* Ends the recording and frees the recorder. replay-probe finishes on its own. */
REEL_API int reel_stop(reel *r);

/* The buttons that a player, counted from 0, holds in a pad input of any size. */
REEL_API uint16_t reel_pad(const void *input, size_t size, uint32_t player);

/* An engine that replay-probe drives. What a callback is given is aligned as by malloc, and lasts
 * until it returns. What it returns must last until the next callback. */
typedef struct reel_callbacks {
    const reel_description *description;
    void *user; /* the first argument of each callback */

    /* These return NULL, or a message that says why they failed. */
    const char *(*step)(void *user, const void *input, size_t size);
    const char *(*restore)(void *user, const void *state, size_t size);
    /* Returns the state. With REEL_NO_SNAPSHOTS it is asked only for the start. */
    const void *(*snapshot)(void *user, size_t *size);
    /* Needed unless the description has REEL_NO_CHECKSUM. */
    uint64_t (*checksum)(void *user);

    /* The rest is optional. A picture is rows of RGBA bytes from the top, at most 8192 a side. */
    const void *(*picture)(void *user, uint32_t *width, uint32_t *height);
    /* Makes up an input from the seed alone. An engine with pads needs none. */
    const void *(*random_input)(void *user, uint64_t seed, size_t *size);
} reel_callbacks;

/* Makes this process a machine for `replay-probe --machine`, and returns its exit status when
 * replay-probe is done. From here on, what the engine prints to stdout goes to stderr. */
REEL_API int reel_serve(const reel_callbacks *engine);

#ifdef __cplusplus
}
#endif

#endif /* REEL_H */

#if defined(REEL_IMPLEMENTATION) && !defined(REEL_IMPLEMENTED)
#define REEL_IMPLEMENTED

/* The rest has four parts: the system, messages, the recorder and the machine. */

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* ---- The system: descriptors, time and the child ---- */

typedef struct reel_span {
    const void *data;
    size_t size;
} reel_span;

/* The game's ends of the pipes to replay-probe. None of them blocks, and -1 is a closed one. */
typedef struct reel_child {
    int to;
    int from;
    int held;   /* the far end of `to`: a pipe that still has a reader never raises SIGPIPE */
    long group; /* its process group */
    long owner; /* the process that started it */
} reel_child;

#if defined(__linux__) && !defined(__ANDROID__)

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/times.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

/* Under -std=c99 the system's headers hide these, and a feature macro comes too late once any of
 * them has been included. C++ always sees them. */
#ifndef __cplusplus
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wredundant-decls"
extern char **environ;
int kill(pid_t, int);
int pipe2(int[2], int);
int sigemptyset(sigset_t *);
int sigfillset(sigset_t *);
int sigprocmask(int, const sigset_t *, sigset_t *);
long syscall(long, ...);
pid_t vfork(void);
#pragma GCC diagnostic pop
#endif

enum {
    REEL_SUPPORTED = 1,
    REEL_O_CLOEXEC = SOCK_CLOEXEC,
    REEL_F_DUPFD_CLOEXEC = 1030,
    REEL_F_SETPIPE_SZ = 1031,
#if defined(__mips__) || defined(__alpha__)
    REEL_SIG_SETMASK = 3
#elif defined(__sparc__)
    REEL_SIG_SETMASK = 4
#else
    REEL_SIG_SETMASK = 2
#endif
};

static long reel_sys_process(void) { return (long)getpid(); }

/* Milliseconds on a clock that is never set. Only differences count. */
static unsigned long reel_sys_now(void) {
    struct tms unused;
    return (unsigned long)times(&unused) * (1000UL / (unsigned long)sysconf(_SC_CLK_TCK));
}

static void reel_sys_close(int *fd) {
    if (*fd >= 0) {
        close(*fd);
    }
    *fd = -1;
}

/* Reading and writing return the bytes moved: 0 if the call is to be made again, -1 at the end. */
static long reel_sys_read(int fd, void *data, size_t size) {
    const long got = (long)read(fd, data, size);
    if (got < 0) {
        return errno == EAGAIN || errno == EINTR ? 0 : -1;
    }
    return got > 0 ? got : -1;
}

static long reel_sys_write(int fd, reel_span head, reel_span tail) {
    struct iovec both[2];
    long put = 0;
    memcpy(&both[0].iov_base, &head.data, sizeof head.data); /* drops const, without a warning */
    memcpy(&both[1].iov_base, &tail.data, sizeof tail.data);
    both[0].iov_len = head.size;
    both[1].iov_len = tail.size;
    put = (long)(tail.size > 0 ? writev(fd, both, 2) : write(fd, head.data, head.size));
    if (put < 0) {
        return errno == EAGAIN || errno == EINTR ? 0 : -1;
    }
    return put;
}

/* Waits until one descriptor can be read or the other written. Either may be -1. */
static void reel_sys_poll(int reading, int writing, int milliseconds) {
    struct pollfd fds[2] = {{0, POLLIN, 0}, {0, POLLOUT, 0}};
    fds[0].fd = reading;
    fds[1].fd = writing;
    (void)poll(fds, 2, milliseconds);
}

/* Makes a pipe that no other program inherits, and that is clear of descriptors 0 to 2. Those are
 * free if the game has closed them, and its next printf would then go into the pipe. */
static int reel_sys_pipe(int *reading, int *writing) {
    int ends[2];
    int error = 0;
    if (pipe2(ends, REEL_O_CLOEXEC) != 0) {
        return errno;
    }
    for (int i = 0; i < 2; i++) {
        if (ends[i] <= STDERR_FILENO) {
            int low = ends[i];
            ends[i] = fcntl(low, REEL_F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
            error = ends[i] < 0 ? errno : error;
            reel_sys_close(&low);
        }
    }
    *reading = ends[0];
    *writing = ends[1];
    return error;
}

/* The work of the go-between, which has the game's memory and a copy of its descriptors. */
static int reel_sys_launch(char *const *argv, const posix_spawnattr_t *how, int input, int output) {
    pid_t unused = 0;
    long closed = -1;
    if (setsid() < 0 || dup2(input, STDIN_FILENO) < 0 || dup2(output, STDOUT_FILENO) < 0) {
        return errno;
    }
#ifdef SYS_close_range
    closed = syscall(SYS_close_range, STDERR_FILENO + 1, ~0U, 0);
#endif
    if (closed != 0) { /* before Linux 5.9 */
        const long limit = sysconf(_SC_OPEN_MAX);
        for (int fd = STDERR_FILENO + 1; fd < limit && fd < 65536; fd++) {
            close(fd);
        }
    }
    return posix_spawnp(&unused, argv[0], NULL, how, argv, environ);
}

/* Starts the program through a go-between that exits at once. It is then no child of the game's,
 * which need not wait for it and is left no zombie. vfork, unlike fork, copies no page tables and
 * runs no atfork handlers. Signals are held meanwhile, so that no handler runs in the go-between. */
static int reel_sys_detach(char *const *argv, int input, int output, long *group) {
    volatile int error = 0;
    posix_spawnattr_t how;
    sigset_t signals;
    sigset_t before;
    pid_t between = 0;

    sigemptyset(&signals);
    posix_spawnattr_init(&how);
    posix_spawnattr_setsigmask(&how, &signals);
    posix_spawnattr_setflags(&how, POSIX_SPAWN_SETSIGMASK);
    sigfillset(&signals);
    sigprocmask(REEL_SIG_SETMASK, &signals, &before);
    between = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
    if (between == 0) {
        /* NOLINTNEXTLINE(clang-analyzer-unix.Vfork): on Linux, calls that take no lock are safe */
        error = reel_sys_launch(argv, &how, input, output);
        _exit(0);
    }
    if (between < 0) {
        error = errno;
    } else {
        (void)waitpid(between, NULL, 0); /* fails, harmlessly, if the game reaps its children */
    }
    sigprocmask(REEL_SIG_SETMASK, &before, NULL);
    posix_spawnattr_destroy(&how);
    *group = (long)between;
    return error;
}

/* Returns 0 or an errno. The caller closes the child's descriptors in either case. */
static int reel_sys_spawn(reel_child *child, const char *const *arguments) {
    char *const *argv = NULL;
    int output = -1;
    int error = reel_sys_pipe(&child->held, &child->to);
    if (error == 0) {
        error = reel_sys_pipe(&child->from, &output);
    }
    if (error == 0) {
        (void)fcntl(child->to, F_SETFL, O_NONBLOCK);
        (void)fcntl(child->from, F_SETFL, O_NONBLOCK);
        (void)fcntl(child->to, REEL_F_SETPIPE_SZ, 1 << 20); /* if refused, the game waits more */
        memcpy(&argv, &arguments, sizeof argv);
        error = reel_sys_detach(argv, child->held, output, &child->group);
    }
    reel_sys_close(&output);
    return error;
}

/* Only for a child whose output is still open, since its group's number cannot be another's then. */
static void reel_sys_kill(const reel_child *child) { (void)kill((pid_t)-child->group, SIGKILL); }

/* Takes stdin and stdout for the protocol, and leaves the engine an empty stdin, and stderr for
 * its stdout. What stdio has buffered goes there as well. Returns NULL, or what is wrong. */
static const char *reel_sys_take_stdio(int *input, int *output) {
    int nothing = -1;
    if (isatty(STDIN_FILENO)) {
        return "this is a machine for replay-probe to start: give this command to its --machine";
    }
    *input = fcntl(STDIN_FILENO, REEL_F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    *output = fcntl(STDOUT_FILENO, REEL_F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if (*input < 0 || *output < 0) {
        return "stdin or stdout is closed";
    }
    nothing = open("/dev/null", O_RDWR); /* this becomes stderr, if that is closed */
    if (nothing < 0 || dup2(nothing, STDIN_FILENO) < 0 || dup2(STDERR_FILENO, STDOUT_FILENO) < 0) {
        return "cannot move stdin and stdout aside";
    }
    if (nothing > STDERR_FILENO) {
        reel_sys_close(&nothing);
    }
    return NULL;
}

#else /* Any other system. reel_start and reel_serve refuse before they come to these. */

enum { REEL_SUPPORTED = 0 };

#define reel_sys_process() 0L
#define reel_sys_now() 0UL
#define reel_sys_close(fd) (void)(fd)
#define reel_sys_read(fd, data, size) ((void)(fd), (void)(data), (void)(size), -1L)
#define reel_sys_write(fd, head, tail) ((void)(fd), (void)(head), (void)(tail), -1L)
#define reel_sys_poll(reading, writing, milliseconds) ((void)(reading), (void)(writing))
#define reel_sys_spawn(child, arguments) ((void)(arguments), ENOSYS)
#define reel_sys_kill(child) (void)(child)
#define reel_sys_take_stdio(input, output) NULL

#endif

static const char reel_unsupported[] = "reel.h works only on Linux";

/* ---- Messages, as in docs/protocol.md ---- */

enum {
    REEL_HEADER = 5,           /* a message's type and size */
    REEL_MAX_DATA = 1 << 30,   /* of a state */
    REEL_MAX_INPUT = 16 << 20,
    REEL_MAX_JSON = 16 << 20,
    REEL_MAX_SIDE = 8192
};

static const char reel_greeting[8] = {'r', 'e', 'e', 'l', 1, 0, 0, 0};

/* Bytes that grow. Once memory has run out, `failed` is set and nothing more is added. */
typedef struct reel_buffer {
    unsigned char *data;
    size_t size;
    size_t capacity;
    int failed;
} reel_buffer;

static reel_span reel_span_of(const void *data, size_t size) {
    reel_span span;
    span.data = data;
    span.size = data ? size : 0;
    return span;
}

/* Makes room for `more` bytes, and says whether there is. */
static int reel_reserve(reel_buffer *b, size_t more) {
    if (!b->failed && (!b->data || more > b->capacity - b->size)) {
        const size_t capacity = b->size + b->size / 2 + more + 256;
        void *data = capacity > more ? realloc(b->data, capacity) : NULL;
        if (!data) {
            b->failed = 1;
            return 0;
        }
        b->data = (unsigned char *)data;
        b->capacity = capacity;
    }
    return !b->failed;
}

static void reel_put(reel_buffer *b, const void *data, size_t size) {
    if (size > 0 && reel_reserve(b, size)) {
        memcpy(b->data + b->size, data, size);
        b->size += size;
    }
}

static void reel_put_text(reel_buffer *b, const char *text) { reel_put(b, text, strlen(text)); }

static void reel_encode(unsigned char *to, uint64_t number, size_t size) {
    for (size_t i = 0; i < size; i++) {
        to[i] = (unsigned char)(number >> (8 * i));
    }
}

static uint64_t reel_decode(const unsigned char *from, size_t size) {
    uint64_t number = 0;
    for (size_t i = 0; i < size; i++) {
        number |= (uint64_t)from[i] << (8 * i);
    }
    return number;
}

static void reel_put_number(reel_buffer *b, uint64_t number, size_t size) {
    if (reel_reserve(b, size)) {
        reel_encode(b->data + b->size, number, size);
        b->size += size;
    }
}

/* Empties the buffer and begins a message in it. */
static void reel_begin(reel_buffer *b, char type) {
    b->size = 0;
    b->failed = 0;
    reel_put_number(b, (unsigned char)type, REEL_HEADER);
}

/* Fills in the size of a message whose body goes on with `tail`, and says whether it is whole. */
static int reel_end(reel_buffer *b, reel_span tail) {
    if (!b->failed) {
        reel_encode(b->data + 1, b->size - REEL_HEADER + tail.size, 4);
    }
    return !b->failed;
}

/* Writes what it can, and takes that off the spans. Returns as reel_sys_write does. */
static long reel_write_some(int fd, reel_span *head, reel_span *tail) {
    const long put = reel_sys_write(fd, *head, *tail);
    size_t done = put > 0 ? (size_t)put : 0;
    if (done >= head->size) {
        done -= head->size;
        *head = *tail;
        *tail = reel_span_of(NULL, 0);
    }
    if (done > 0) {
        *head = reel_span_of((const char *)head->data + done, head->size - done);
    }
    return put;
}

/* The JSON functions put `before` as it is, and then a value. NULL is the empty string. */
static void reel_json_string(reel_buffer *b, const char *before, const char *text) {
    reel_put_text(b, before);
    reel_put_text(b, "\"");
    for (; text && *text; text++) {
        const unsigned char c = (unsigned char)*text;
        char escape[8];
        if (c < ' ' || c == '"' || c == '\\') {
            (void)snprintf(escape, sizeof escape, "\\u%04x", (unsigned)c);
            reel_put_text(b, escape);
        } else {
            reel_put(b, text, 1);
        }
    }
    reel_put_text(b, "\"");
}

static void reel_json_number(reel_buffer *b, const char *before, uint32_t number) {
    char digits[24];
    (void)snprintf(digits, sizeof digits, "%lu", (unsigned long)number);
    reel_put_text(b, before);
    reel_put_text(b, digits);
}

static void reel_json_bool(reel_buffer *b, const char *before, int truth) {
    reel_put_text(b, before);
    reel_put_text(b, truth ? "true" : "false");
}

static uint32_t reel_or(uint32_t number, uint32_t otherwise) { return number ? number : otherwise; }

/* Puts a machine's description, and leaves the object open for more keys. */
static void reel_json_description(reel_buffer *b, const reel_description *d) {
    static const char *const buttons[16] = {"b", "y", "select", "start", "up", "down", "left", "right",
                                            "a", "x", "l",      "r",     "l2", "r2",   "l3",   "r3"};
    const char *comma = "";
    reel_json_string(b, "{\"name\":", d->name);
    reel_json_string(b, ",\"version\":", d->version);
    reel_json_string(b, ",\"rom_hash\":", d->content);
    reel_json_number(b, ",\"frame_rate\":[", reel_or(d->rate_frames, 60));
    reel_json_number(b, ",", reel_or(d->rate_seconds, 1));
    reel_json_bool(b, "],\"checksum\":", !(d->flags & REEL_NO_CHECKSUM));
    reel_json_bool(b, ",\"snapshots\":", !(d->flags & REEL_NO_SNAPSHOTS));
    reel_put_text(b, ",\"ram\":[");
    for (uint32_t i = 0; d->regions && i < d->region_count; i++) {
        reel_json_string(b, i > 0 ? ",{\"name\":" : "{\"name\":", d->regions[i].name);
        reel_json_number(b, ",\"address\":", d->regions[i].address);
        reel_json_number(b, ",\"size\":", d->regions[i].size);
        reel_put_text(b, "}");
    }
    reel_put_text(b, "]");
    if (d->buttons == 0) {
        return;
    }
    reel_json_number(b, ",\"input_format\":\"pad\",\"players\":", reel_or(d->players, 1));
    reel_put_text(b, ",\"buttons\":[");
    for (unsigned i = 0; i < 16; i++) {
        if ((d->buttons >> i) & 1U) {
            reel_json_string(b, comma, buttons[i]);
            comma = ",";
        }
    }
    reel_put_text(b, "]");
}

uint16_t reel_pad(const void *input, size_t size, uint32_t player) {
    const size_t at = player == 0 ? 0 : 2 * (size_t)player + 1; /* byte 2 has the console's switches */
    if (!input || player > 3 || at >= size) {
        return 0;
    }
    return (uint16_t)reel_decode((const unsigned char *)input + at, size - at > 1 ? 2 : 1);
}

/* ---- The recorder ----
 *
 * It sends, and reads the answers whenever it next looks. They come in order: the first is for
 * opening the store, the second for `record`, and each of the others for one more call. */

enum {
    REEL_ID = 1,         /* the connection's only recorder */
    REEL_LOOK_EVERY = 8, /* the frames between looks for answers, each of which is a system call */
    REEL_STARTED = 2,    /* the answers after which the recording exists */
    REEL_HAS_STATE = 1,  /* the flags of a frame */
    REEL_LAST_INPUT = 2
};

struct reel {
    reel_child child;
    reel_buffer out;    /* the message that is being put together */
    reel_buffer in;     /* what has been read, and is not yet a whole message */
    reel_buffer values; /* of the frame that is being stepped */
    unsigned value_count;
    int greeted;        /* replay-probe's first 8 bytes have come */
    int stepping;       /* between reel_input and reel_frame */
    uint64_t frame;
    uint64_t keyframe;  /* the last frame that had a state */
    uint64_t asked;     /* the answers that are due, in all */
    uint64_t answered;
    uint32_t keyframe_every; /* 0 without snapshots */
    uint32_t patience_ms;
    int status;  /* why recording has ended */
    int refused; /* why a call has failed since the last reel_wait */
    int warned;  /* `warning` is new */
    char error[1024];
    char warning[1024];
    char name[256];
};

static int reel_status(const reel *r) { return r ? r->status : (int)REEL_USAGE; }

static void reel_hang_up(reel *r) {
    reel_sys_close(&r->child.to);
    reel_sys_close(&r->child.from);
    reel_sys_close(&r->child.held);
}

/* Ends the recording. The first cause is the one that is kept. */
static int reel_fail(reel *r, int code, const char *why) {
    if (r->status == REEL_OK) {
        r->status = code;
        (void)snprintf(r->error, sizeof r->error, "%s", why);
    }
    return r->status;
}

/* Turns one call down, and records on. */
static int reel_refuse(reel *r, int code, const char *why) {
    (void)snprintf(r->warning, sizeof r->warning, "%s", why);
    r->warned = 1;
    return code;
}

/* Ends the recording and replay-probe. Left alive, it would take the end of its input for a crash. */
static int reel_abandon(reel *r, int code, const char *why) {
    reel_sys_kill(&r->child);
    reel_hang_up(r);
    return reel_fail(r, code, why);
}

/* Takes the name from the answer to `record`. Names are printable, so few escapes can occur. */
static void reel_take_name(reel *r, const char *json) {
    static const char key[] = "\"recording\":\"";
    const char *from = strstr(json, key);
    size_t size = 0;
    if (!from) {
        return;
    }
    for (from += sizeof key - 1; *from && *from != '"' && size + 1 < sizeof r->name; from++) {
        char hex[5] = {0};
        if (strncmp(from, "\\u", 2) == 0 && strlen(from) >= 6) {
            memcpy(hex, from + 2, 4);
            r->name[size++] = (char)strtol(hex, NULL, 16);
            from += 5;
        } else {
            from += from[0] == '\\' && from[1];
            r->name[size++] = *from;
        }
    }
}

/* Acts on one message from replay-probe. */
static void reel_hear(reel *r, unsigned char type, const unsigned char *body, size_t size) {
    char text[sizeof r->error];
    /* What comes before the text: a part's size, a code, or an id and a code. */
    const size_t skip = type == 'R' ? 4 : type == 'E' ? 1 : type == 'X' ? 5 : 0;
    const size_t length = size > skip ? size - skip : 0;
    const int code = skip > 0 && size >= skip && body[skip - 1] ? (int)body[skip - 1] : (int)REEL_FAILED;
    (void)snprintf(text, sizeof text, "%.*s", (int)length, (const char *)body + size - length);

    r->answered += type == 'R' || type == 'E';
    if (type == 'R') {
        if (r->answered == REEL_STARTED) {
            reel_take_name(r, text);
        }
    } else if (type == 'W') {
        reel_refuse(r, REEL_OK, text);
    } else if (type == 'E' && r->answered > REEL_STARTED) {
        r->refused = reel_refuse(r, code, text);
    } else if (type == 'E' || type == 'X') {
        reel_fail(r, code, text);
    } else {
        reel_abandon(r, REEL_FAILED, "replay-probe sent a message that reel.h does not know");
    }
}

/* Acts on the whole messages that have been read, and keeps the rest. */
static void reel_hear_all(reel *r) {
    size_t done = 0;
    if (!r->greeted && r->in.size >= sizeof reel_greeting) {
        if (memcmp(r->in.data, reel_greeting, sizeof reel_greeting) != 0) {
            reel_abandon(r, REEL_FAILED, "the program is not a replay-probe that speaks version 1 of the protocol");
        }
        r->greeted = 1;
        done = sizeof reel_greeting;
    }
    while (r->greeted && r->child.from >= 0 && r->in.size - done >= REEL_HEADER) {
        const unsigned char *message = r->in.data + done;
        const size_t size = (size_t)reel_decode(message + 1, 4);
        if (size > REEL_MAX_JSON) {
            reel_abandon(r, REEL_FAILED, "replay-probe sent a message that is too long");
        } else if (size <= r->in.size - done - REEL_HEADER) {
            reel_hear(r, message[0], message + REEL_HEADER, size);
            done += REEL_HEADER + size;
        } else {
            break;
        }
    }
    r->in.size -= done;
    memmove(r->in.data, r->in.data + done, r->in.size);
}

/* Reads what replay-probe has sent, up to what a pipe holds, without waiting. */
static int reel_look(reel *r) {
    enum { REEL_STEP = 4096, REEL_STEPS = 17 };
    for (int i = 0; i < REEL_STEPS && r->child.from >= 0; i++) {
        long got = 0;
        if (!reel_reserve(&r->in, REEL_STEP)) {
            return reel_abandon(r, REEL_FAILED, "out of memory");
        }
        got = reel_sys_read(r->child.from, r->in.data + r->in.size, REEL_STEP);
        if (got == 0) {
            break;
        }
        if (got < 0) {
            reel_hang_up(r);
            return reel_fail(r, REEL_GONE, r->greeted ? "replay-probe has exited, or was killed"
                                                      : "replay-probe ended without a word: was it killed, or is it too old to have `connect`?");
        }
        r->in.size += (size_t)got;
        reel_hear_all(r);
    }
    return r->status;
}

/* Waits a little for an answer, or for `writing` to have room, and returns the milliseconds spent.
 * A long gap counts as a short one: the game itself was stopped then, perhaps with replay-probe. */
static unsigned long reel_pause(reel *r, int writing) {
    enum { REEL_SLICE_MS = 10, REEL_LONGEST_MS = 100 };
    const unsigned long before = reel_sys_now();
    unsigned long spent = 0;
    reel_sys_poll(r->child.from, writing, REEL_SLICE_MS);
    spent = reel_sys_now() - before;
    reel_look(r);
    return spent < REEL_LONGEST_MS ? spent : (unsigned long)REEL_LONGEST_MS;
}

static int reel_write(reel *r, reel_span head, reel_span tail) {
    uint64_t waited = 0;
    while (head.size > 0 && r->child.to >= 0) {
        const long put = reel_write_some(r->child.to, &head, &tail);
        if (put < 0) { /* the game has closed it, so none of the numbers can be trusted to be ours */
            r->child.to = r->child.from = r->child.held = -1;
            return reel_fail(r, REEL_GONE, "the pipe to replay-probe was closed");
        }
        if (put > 0) {
            waited = 0;
        } else if (waited < r->patience_ms) {
            waited += reel_pause(r, r->child.to);
        } else {
            return reel_abandon(r, REEL_STUCK, "replay-probe is stuck: it has stopped taking frames");
        }
    }
    return r->status;
}

/* Sends the message in r->out, and after it `tail`, which is not copied. */
static int reel_send(reel *r, reel_span tail) {
    if (!reel_end(&r->out, tail)) {
        return reel_abandon(r, REEL_FAILED, "out of memory");
    }
    return reel_write(r, reel_span_of(r->out.data, r->out.size), tail);
}

/* Begins a call in r->out, and leaves its JSON open for more keys. */
static void reel_begin_call(reel *r, const char *call) {
    reel_begin(&r->out, 'C');
    reel_put_number(&r->out, 0, 4);
    reel_json_string(&r->out, "{\"call\":", call);
    reel_json_number(&r->out, ",\"id\":", REEL_ID);
}

/* Ends a call's JSON, and says whether it is within the limit. */
static int reel_end_call(reel *r) {
    enum { REEL_JSON_AT = REEL_HEADER + 4 };
    reel_put_text(&r->out, "}");
    if (r->out.failed || r->out.size - REEL_JSON_AT > REEL_MAX_JSON) {
        return 0;
    }
    reel_encode(r->out.data + REEL_HEADER, r->out.size - REEL_JSON_AT, 4);
    return 1;
}

/* Sends the call, with a second part unless that is NULL. */
static int reel_call(reel *r, const reel_span *part) {
    if (!reel_end_call(r)) {
        return reel_refuse(r, REEL_USAGE, "a call's text is too long: the limit is 16 MiB");
    }
    if (part) {
        reel_put_number(&r->out, part->size, 4);
    }
    r->asked++;
    reel_send(r, part ? *part : reel_span_of(NULL, 0));
    return reel_look(r);
}

/* Tells replay-probe that this is no crash, and leaves it to finish. */
static int reel_leave(reel *r) {
    reel_begin_call(r, "bye");
    if (reel_end_call(r)) {
        reel_send(r, reel_span_of(NULL, 0));
    }
    reel_hang_up(r);
    return r->status;
}

/* Ends the recording for a mistake of the game's, after which the log could not be trusted. */
static int reel_misuse(reel *r, const char *why) {
    reel_fail(r, REEL_USAGE, why);
    return reel_leave(r);
}

static void reel_connect(reel *r, const char *program, const char *store) {
    const char *arguments[] = {program, "connect", "--create", store ? "--store" : NULL, store, NULL};
    const int error = reel_sys_spawn(&r->child, arguments);
    if (error != 0) {
        char why[sizeof r->error];
        (void)snprintf(why, sizeof why, "cannot start %.800s: %s", program, strerror(error));
        reel_hang_up(r);
        reel_fail(r, REEL_MISSING, why);
        return;
    }
    r->asked++;
    reel_write(r, reel_span_of(reel_greeting, sizeof reel_greeting), reel_span_of(NULL, 0));
}

reel *reel_start(const char *program, const char *store, const char *name,
                 const reel_description *description, const void *state, size_t size) {
    const reel_span start = reel_span_of(state, size);
    reel *r = (reel *)calloc(1, sizeof *r);
    if (!r) {
        return NULL;
    }
    r->child.to = r->child.from = r->child.held = -1;
    r->child.owner = reel_sys_process();
    if (!REEL_SUPPORTED) {
        reel_fail(r, REEL_UNSUPPORTED, reel_unsupported);
        return r;
    }
    if (!name || !description || start.size != size || size > REEL_MAX_DATA) {
        reel_fail(r, REEL_USAGE, "reel_start needs a name, a description, and a state of at most 1 GiB");
        return r;
    }
    r->patience_ms = reel_or(description->patience_ms, 2000);
    if (!(description->flags & REEL_NO_SNAPSHOTS)) {
        r->keyframe_every = reel_or(description->keyframe_every, 30);
    }

    reel_connect(r, program ? program : "replay-probe", store);
    reel_begin_call(r, "record");
    reel_json_string(&r->out, ",\"flight\":true,\"naming\":\"free\",\"name\":", name);
    reel_json_number(&r->out, ",\"keyframe_every\":", r->keyframe_every);
    reel_put_text(&r->out, ",\"machine\":");
    reel_json_description(&r->out, description);
    reel_put_text(&r->out, "}");
    if (reel_call(r, &start) == REEL_USAGE) {
        reel_misuse(r, r->warning);
    }
    return r;
}

int reel_input(reel *r, const void *input, size_t size) {
    enum { REEL_SMALL = 1024 }; /* up to here, a copy and one plain write are quicker */
    if (reel_status(r) != REEL_OK) {
        return reel_status(r);
    }
    if (r->stepping) {
        return reel_misuse(r, "reel_input was called twice, with no reel_frame between");
    }
    if ((!input && size > 0) || size > REEL_MAX_INPUT) {
        return reel_misuse(r, "reel_input was given NULL, or more than 16 MiB");
    }
    r->stepping = 1;
    reel_begin(&r->out, 'I');
    reel_put_number(&r->out, REEL_ID, 4);
    if (size > REEL_SMALL) {
        return reel_send(r, reel_span_of(input, size));
    }
    reel_put(&r->out, input, size);
    return reel_send(r, reel_span_of(NULL, 0));
}

int reel_value(reel *r, const char *name, double value) {
    const size_t size = name ? strlen(name) : 0;
    uint64_t bits = 0;
    if (reel_status(r) != REEL_OK) {
        return reel_status(r);
    }
    if (size == 0 || size > 64 || r->value_count == UINT8_MAX) {
        return reel_refuse(r, REEL_USAGE, "a frame has at most 255 values, with names of 1 to 64 bytes");
    }
    memcpy(&bits, &value, sizeof bits);
    if (((bits >> 52) & 0x7ff) == 0x7ff) { /* by its bits, since -ffast-math assumes it away */
        return reel_refuse(r, REEL_USAGE, "a value that is not finite was left out");
    }
    reel_put_number(&r->values, size, 1);
    reel_put(&r->values, name, size);
    reel_put_number(&r->values, bits, 8);
    r->value_count++;
    return r->values.failed ? reel_abandon(r, REEL_FAILED, "out of memory") : (int)REEL_OK;
}

int reel_keyframe_due(const reel *r) {
    return reel_status(r) == REEL_OK && r->keyframe_every > 0 && r->frame + 1 - r->keyframe >= r->keyframe_every;
}

int reel_frame(reel *r, uint64_t checksum, const void *state, size_t size) {
    reel_span keyframe = reel_span_of(NULL, 0);
    if (reel_status(r) != REEL_OK) {
        return reel_status(r);
    }
    if (!r->stepping) {
        return reel_misuse(r, "reel_frame was called with no reel_input before it");
    }
    r->stepping = 0;
    r->frame++;
    if (state && r->keyframe_every > 0) {
        keyframe = reel_span_of(state, size);
        r->keyframe = r->frame;
    }
    if (keyframe.size > REEL_MAX_DATA) {
        return reel_misuse(r, "reel_frame was given a state of more than 1 GiB");
    }
    reel_begin(&r->out, 'F');
    reel_put_number(&r->out, REEL_ID, 4);
    reel_put_number(&r->out, checksum, 8);
    reel_put_number(&r->out, keyframe.data ? REEL_LAST_INPUT | REEL_HAS_STATE : REEL_LAST_INPUT | 0, 1);
    reel_put_number(&r->out, r->value_count, 1);
    reel_put_number(&r->out, 0, 4);
    reel_put(&r->out, r->values.data, r->values.size);
    r->values.size = 0;
    r->value_count = 0;
    reel_send(r, keyframe);
    return r->frame % REEL_LOOK_EVERY == 0 ? reel_look(r) : r->status;
}

int reel_mark(reel *r, const char *name, const char *note) {
    if (reel_status(r) != REEL_OK) {
        return reel_status(r);
    }
    reel_begin_call(r, "mark");
    reel_json_string(&r->out, ",\"name\":", name);
    reel_json_string(&r->out, ",\"note\":", note);
    return reel_call(r, NULL);
}

int reel_meta(reel *r, const char *key, const char *value) {
    if (reel_status(r) != REEL_OK) {
        return reel_status(r);
    }
    reel_begin_call(r, "meta");
    reel_json_string(&r->out, ",\"meta\":{", key);
    reel_json_string(&r->out, ":", value);
    reel_put_text(&r->out, "}");
    return reel_call(r, NULL);
}

static int reel_ask_report(reel *r, const char *path, uint32_t seconds, int on_crash) {
    if (reel_status(r) != REEL_OK) {
        return reel_status(r);
    }
    reel_begin_call(r, "report");
    reel_json_string(&r->out, ",\"path\":", path);
    reel_json_number(&r->out, ",\"seconds\":", seconds);
    reel_json_bool(&r->out, ",\"on_crash\":", on_crash);
    return reel_call(r, NULL);
}

int reel_report(reel *r, const char *path, uint32_t seconds) { return reel_ask_report(r, path, seconds, 0); }

int reel_report_on_crash(reel *r, const char *path, uint32_t seconds) { return reel_ask_report(r, path, seconds, 1); }

int reel_wait(reel *r, uint32_t milliseconds) {
    uint64_t waited = 0;
    int refused = REEL_OK;
    if (reel_status(r) != REEL_OK) {
        return reel_status(r);
    }
    reel_begin_call(r, "flush");
    reel_call(r, NULL);
    while (r->status == REEL_OK && r->answered < r->asked) {
        if (waited >= milliseconds) {
            return reel_refuse(r, REEL_STUCK, "replay-probe has not finished writing yet");
        }
        waited += reel_pause(r, -1);
    }
    refused = r->refused;
    r->refused = REEL_OK;
    return r->status != REEL_OK ? r->status : refused;
}

const char *reel_error(reel *r) {
    if (!r) {
        return "there is no recorder";
    }
    return reel_look(r) != REEL_OK ? r->error : NULL;
}

const char *reel_warning(reel *r) {
    if (!r) {
        return NULL;
    }
    reel_look(r);
    if (!r->warned) {
        return NULL;
    }
    r->warned = 0;
    return r->warning;
}

const char *reel_name(reel *r) {
    if (!r) {
        return NULL;
    }
    reel_look(r);
    return r->name[0] ? r->name : NULL;
}

int reel_stop(reel *r) {
    int status = REEL_USAGE;
    if (!r) {
        return status;
    }
    if (r->child.owner != reel_sys_process()) {
        reel_hang_up(r); /* a fork of the game only lets go of its copy */
    }
    reel_look(r);
    status = reel_leave(r);
    free(r->out.data);
    free(r->in.data);
    free(r->values.data);
    free(r);
    return status;
}

/* ---- The machine ---- */

typedef struct reel_server {
    const reel_callbacks *engine;
    int input;
    int output;
    reel_buffer request; /* its body */
    reel_buffer answer;
    reel_span tail; /* the end of the answer, where the engine has it */
} reel_server;

/* These two say whether all was moved. */
static int reel_read_all(int fd, unsigned char *data, size_t size) {
    size_t done = 0;
    while (done < size) {
        const long got = reel_sys_read(fd, data + done, size - done);
        if (got < 0) {
            return 0;
        }
        if (got == 0) {
            reel_sys_poll(fd, -1, -1);
        }
        done += (size_t)got;
    }
    return 1;
}

static int reel_write_all(int fd, reel_span head, reel_span tail) {
    while (head.size > 0) {
        const long put = reel_write_some(fd, &head, &tail);
        if (put < 0) {
            return 0;
        }
        if (put == 0) {
            reel_sys_poll(-1, fd, -1);
        }
    }
    return 1;
}

/* The functions that work out an answer return NULL, or why they failed. */

static const char *reel_describe(reel_server *s) {
    const reel_callbacks *e = s->engine;
    if (!e || !e->description || !e->step || !e->snapshot || !e->restore) {
        return "reel_serve needs a description, and the callbacks step, snapshot and restore";
    }
    if (!e->checksum && !(e->description->flags & REEL_NO_CHECKSUM)) {
        return "reel_serve needs the callback checksum, or REEL_NO_CHECKSUM in the description";
    }
    for (uint32_t i = 0; i < e->description->region_count; i++) {
        if (!e->description->regions || !e->description->regions[i].data) {
            return "a region has no data";
        }
    }
    reel_json_description(&s->answer, e->description);
    reel_json_bool(&s->answer, ",\"picture\":", e->picture != NULL);
    reel_json_bool(&s->answer, ",\"random_input\":", e->random_input != NULL);
    reel_put_text(&s->answer, "}");
    return NULL;
}

/* Answers with the checksum, unless what came before has failed. */
static const char *reel_answer_checksum(reel_server *s, const char *failure) {
    const reel_callbacks *e = s->engine;
    if (!failure) {
        reel_put_number(&s->answer, e->description->flags & REEL_NO_CHECKSUM ? 0 : e->checksum(e->user), 8);
    }
    return failure;
}

static const char *reel_answer_data(reel_server *s, const void *data, size_t size, const char *failure) {
    s->tail = reel_span_of(data, size);
    return data && size <= REEL_MAX_DATA ? NULL : failure;
}

static const char *reel_answer_picture(reel_server *s) {
    uint32_t width = 0;
    uint32_t height = 0;
    const void *pixels = s->engine->picture(s->engine->user, &width, &height);
    if (width > REEL_MAX_SIDE || height > REEL_MAX_SIDE) {
        return "the picture has more than 8192 pixels a side";
    }
    reel_put_number(&s->answer, width, 4);
    reel_put_number(&s->answer, height, 4);
    return reel_answer_data(s, pixels, (size_t)width * height * 4, "the engine gave no picture");
}

static const char *reel_write_ram(const reel_description *d, const unsigned char *body, size_t size) {
    const uint64_t index = size >= 8 ? reel_decode(body, 4) : d->region_count;
    if (index >= d->region_count || reel_decode(body + 4, 4) + (size - 8) > d->regions[index].size) {
        return "the write is outside the engine's regions";
    }
    memcpy((char *)d->regions[index].data + reel_decode(body + 4, 4), body + 8, size - 8);
    return NULL;
}

static const char *reel_answer(reel_server *s, unsigned char type) {
    const reel_callbacks *e = s->engine;
    const unsigned char *body = s->request.data;
    const void *data = NULL;
    size_t size = 0;
    switch (type) {
    case 's':
        return reel_answer_checksum(s, e->step(e->user, body, s->request.size));
    case 'r':
        return reel_answer_checksum(s, e->restore(e->user, body, s->request.size));
    case 'w':
        return reel_answer_checksum(s, reel_write_ram(e->description, body, s->request.size));
    case 'k':
        return reel_answer_checksum(s, NULL);
    case 'n':
        data = e->snapshot(e->user, &size);
        return reel_answer_data(s, data, size, "the engine gave no snapshot, or one of more than 1 GiB");
    case 'm':
        for (uint32_t i = 0; i < e->description->region_count; i++) {
            reel_put(&s->answer, e->description->regions[i].data, e->description->regions[i].size);
        }
        return NULL;
    case 'p':
        return e->picture ? reel_answer_picture(s) : "the engine has no picture";
    case 'i':
        if (e->random_input && s->request.size == 8) {
            data = e->random_input(e->user, reel_decode(body, 8), &size);
        }
        return reel_answer_data(s, data, size, "the engine made up no input");
    default:
        return "reel.h does not know that request";
    }
}

/* Sends the answer, or the failure in its place, and makes ready for the next. */
static int reel_reply(reel_server *s, const char *failure) {
    int sent = 0;
    if (failure || s->answer.failed) {
        s->tail = reel_span_of(NULL, 0);
        reel_begin(&s->answer, 'E');
        reel_put_number(&s->answer, REEL_FAILED, 1);
        reel_put_text(&s->answer, failure ? failure : "out of memory");
    }
    (void)fflush(stdout); /* what the engine printed is seen even if the next step crashes */
    sent = reel_end(&s->answer, s->tail) &&
           reel_write_all(s->output, reel_span_of(s->answer.data, s->answer.size), s->tail);
    s->tail = reel_span_of(NULL, 0);
    reel_begin(&s->answer, 'R');
    return sent;
}

/* Returns NULL once stdin has ended between requests. */
static const char *reel_converse(reel_server *s) {
    static const char gone[] = "replay-probe has gone";
    unsigned char header[sizeof reel_greeting];
    const char *failure = NULL;
    if (!reel_write_all(s->output, reel_span_of(reel_greeting, sizeof reel_greeting), s->tail)) {
        return gone;
    }
    reel_begin(&s->answer, 'R');
    failure = reel_describe(s);
    if (!reel_reply(s, failure) || failure) {
        return failure ? failure : gone;
    }
    if (!reel_read_all(s->input, header, sizeof header) || memcmp(header, reel_greeting, sizeof header) != 0) {
        return "stdin is not a replay-probe that speaks version 1 of the protocol";
    }
    while (reel_read_all(s->input, header, REEL_HEADER)) {
        const size_t size = (size_t)reel_decode(header + 1, 4);
        s->request.size = 0;
        if (size > (size_t)REEL_MAX_DATA + REEL_MAX_JSON || !reel_reserve(&s->request, size)) {
            return "a request is too large";
        }
        s->request.size = size;
        if (!reel_read_all(s->input, s->request.data, size) || !reel_reply(s, reel_answer(s, header[0]))) {
            return gone;
        }
    }
    return NULL;
}

int reel_serve(const reel_callbacks *engine) {
    reel_server s;
    const char *failure = reel_unsupported;
    memset(&s, 0, sizeof s);
    s.engine = engine;
    s.input = s.output = -1;
    if (REEL_SUPPORTED) {
        failure = reel_sys_take_stdio(&s.input, &s.output);
    }
    if (!failure) {
        failure = reel_converse(&s);
    }
    reel_sys_close(&s.input);
    reel_sys_close(&s.output);
    free(s.request.data);
    free(s.answer.data);
    if (!failure) {
        return REEL_OK;
    }
    (void)fprintf(stderr, "reel_serve: %s\n", failure);
    return REEL_SUPPORTED ? REEL_FAILED : REEL_UNSUPPORTED;
}

#endif /* REEL_IMPLEMENTATION */
