// The C half of a machine. Cores call back from their own coroutine stacks,
// where Go code cannot run, so every callback stays in C and leaves what it
// was given in a struct host for Go to read afterwards.
#ifndef REEL_HOST_H
#define REEL_HOST_H

#include <pthread.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
	HOST_PADS = 4,
	HOST_LOG_BYTES = 1 << 16,
	HOST_MAX_MAPS = 256,
	HOST_MAX_BLOCKS = 512,
	HOST_MAX_OPTIONS = 1024,
	HOST_MAX_SIDE = 8192,      // pixels
	HOST_MAX_SAMPLES = 1 << 20 // in one frame
};

// A fault is one of these, or the number of a signal.
enum { HOST_HUNG = -1, HOST_EXITED = -2 };

enum host_op {
	HOST_OPEN,        // data is the library's path; a failure is explained in why
	HOST_START,       // initialise the core
	HOST_LOAD,        // data is the ROM, which the host copies
	HOST_CONNECT,     // size is a device, which goes into the first `ports` ports
	HOST_RUN,
	HOST_RESET,
	HOST_STATE_SIZE,
	HOST_SERIALIZE,
	HOST_UNSERIALIZE,
	HOST_FIND_MEMORY, // refresh system_ram and save_ram
	HOST_STOP         // also unloads the library
};

// A host_option has the values that the core declared ("a|b|c", the default
// first), the value that the user chose, or both.
struct host_option {
	char *key, *values, *fallback, *chosen;
};

struct host_memory {
	uint8_t *data;
	size_t size;
	uint64_t address;
};

struct host_frame {
	const uint8_t *pixels; // NULL until something is drawn
	unsigned width, height;
	size_t pitch;
};

struct host {
	void *library;
	struct core_api *api;
	bool started, loaded;
	bool thread_bound; // the library has thread-local data
	char why[512];

	int fault;          // 0, or what has ended the core
	uint64_t crossings; // counts each way into the core and out, so it is odd inside
	pthread_t caller;   // of the last call

	const char *name, *version, *extensions;
	bool needs_path;
	char *rom_path, *system_dir, *save_dir;
	void *rom;
	// While the game loads, a C++ file stream that opens stand_in_for gets stand_in.
	char *stand_in_for, *stand_in;
	struct host_option options[HOST_MAX_OPTIONS];
	int option_count;

	unsigned base_width, base_height;
	double aspect, frame_rate, sample_rate;
	bool retimed;    // the core has announced new rates
	uint64_t quirks; // of its states, as it has declared them

	unsigned declared_ports; // by the core, up to HOST_PADS
	unsigned ports;
	uint16_t pads[HOST_PADS];
	bool input_read; // in the last frame

	bool running; // inside retro_run
	bool borrow_frame; // the core's picture stays where it is between frames
	unsigned pixel_format;
	struct host_frame frame;
	uint8_t *frame_copy;
	size_t frame_capacity;

	int16_t *samples;
	size_t sample_count, sample_capacity;

	struct host_memory system_ram, save_ram, maps[HOST_MAX_MAPS];
	int map_count;

	int64_t now;     // what the core is told the time is, in microseconds
	bool clock_read; // the core asked for it during a frame
	uint32_t random;

	size_t held_back; // bytes of constructors, in a core whose blocks are followed
	void *blocks[HOST_MAX_BLOCKS]; // what the core has yet to free, where that is followed

	int log_level; // the least level that is kept
	size_t log_size;
	char log[HOST_LOG_BYTES];
};

// host_current is the host whose core this thread is inside, or NULL.
extern __thread struct host *host_current;

// host_new returns a host with no library yet, or NULL. The library's constructors
// may have been held back: see holdConstructors.
struct host *host_new(size_t held_back);
void host_choose(struct host *h, const char *key, const char *value);
// host_call returns 0 if the core has a fault, or comes to have one.
size_t host_call(struct host *h, enum host_op op, void *data, size_t size);
// host_keep_frame copies a borrowed picture, before the core may draw over it.
void host_keep_frame(struct host *h);
void host_free(struct host *h);

// Any thread may call these three.
int host_fault(struct host *h);
// host_call_under_way returns a number that differs for each call, or 0 between calls.
uint64_t host_call_under_way(struct host *h);
// host_give_up gives the core a fault, and makes the call under way return.
void host_give_up(struct host *h);

// host_abandon gives this thread's core a fault. It returns only if the thread has no core.
void host_abandon(int fault);
// host_start_thread is pthread_create for a core, whose threads are guarded too.
int host_start_thread(pthread_t *thread, const pthread_attr_t *attributes, void *(*work)(void *), void *argument);

struct host_geometry {
	unsigned width, height, max_width, max_height;
	float aspect;
};

struct host_av_info {
	struct host_geometry geometry;
	double frame_rate, sample_rate;
};

void host_set_av_info(struct host *h, const struct host_av_info *av);
size_t host_dispatch(struct host *h, enum host_op op, void *data, size_t size);
bool host_environment(unsigned command, void *data);
void host_vlog(int level, const char *format, va_list args);
// host_isolate cuts the library off from the process's clock and output.
bool host_isolate(struct host *h);

#endif
