//go:build cgo

// Each machine has its own copy of its core, so the copy's table of imports
// can be rewritten without touching the rest of the process. The core gets the
// machine's clock, UTC, random numbers of its own, and the log for its prints.

#define _GNU_SOURCE
#include "host.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

enum { PRINT_LEVEL = 1, MILLION = 1000000 };

static int64_t now(void) {
	struct host *h = host_current;
	if (!h) return 0;
	if (h->running) h->clock_read = true;
	return h->now;
}

static time_t own_time(time_t *out) {
	time_t t = now() / MILLION;
	if (out) *out = t;
	return t;
}

static int own_gettimeofday(struct timeval *out, void *zone) {
	if (!host_current) return gettimeofday(out, zone); // a worker thread's timeout
	int64_t t = now();
	if (out) *out = (struct timeval){t / MILLION, t % MILLION};
	return 0;
}

static struct tm *own_localtime(const time_t *t) {
	static __thread struct tm result;
	return gmtime_r(t, &result);
}

static int own_rand(void) {
	struct host *h = host_current;
	if (!h) return rand();
	h->random = h->random * 1664525 + 1013904223;
	return (h->random ^ h->random >> 15) & RAND_MAX;
}

static void own_srand(unsigned seed) {
	if (host_current) host_current->random = seed;
}

static void own_exit(int code) {
	host_abandon(HOST_EXITED);
	exit(code);
}

static int own_vprintf(const char *format, va_list args) {
	host_vlog(PRINT_LEVEL, format, args);
	return 0;
}

static int own_vprintf_chk(int flag, const char *format, va_list args) { return own_vprintf(format, args); }

static int own_printf(const char *format, ...) {
	va_list args;
	va_start(args, format);
	own_vprintf(format, args);
	va_end(args);
	return 0;
}

static int own_printf_chk(int flag, const char *format, ...) {
	va_list args;
	va_start(args, format);
	own_vprintf(format, args);
	va_end(args);
	return 0;
}

static int own_puts(const char *line) { return own_printf("%s\n", line); }

static int own_putchar(int c) {
	own_printf("%c", c);
	return c;
}

static ssize_t log_bytes(void *unused, const char *bytes, size_t size) {
	own_printf("%.*s", size < HOST_LOG_BYTES ? (int)size : HOST_LOG_BYTES, bytes);
	return size;
}

static ssize_t own_write(int fd, const void *bytes, size_t size) {
	return fd == STDOUT_FILENO || fd == STDERR_FILENO ? log_bytes(NULL, bytes, size) : write(fd, bytes, size);
}

// The stream is unbuffered, so its bytes reach the log of the core that wrote them.
static FILE *log_stream;

static void open_log_stream(void) {
	log_stream = fopencookie(NULL, "w", (cookie_io_functions_t){.write = log_bytes});
	if (log_stream) setvbuf(log_stream, NULL, _IONBF, 0);
	else log_stream = stderr;
}

// bsnes-mercury never frees its coroutines' stacks or its tile cache. It has one
// thread and hands no memory to another library, so its large blocks can be
// followed, and freed after it.

enum { LARGE_BLOCK = 1024 };

static void swap_block(void *old, void *new) {
	struct host *h = host_current;
	for (int i = 0; h && i < HOST_MAX_BLOCKS; i++)
		if (h->blocks[i] == old) {
			h->blocks[i] = new;
			return;
		}
}

static void *own_malloc(size_t size) {
	void *block = malloc(size);
	if (size >= LARGE_BLOCK) swap_block(NULL, block);
	return block;
}

static void *own_realloc(void *block, size_t size) {
	swap_block(block, NULL);
	return realloc(block, size);
}

static void own_free(void *block) {
	swap_block(block, NULL);
	free(block);
}

// nestopia reads its database through a C++ file stream: see nestopiaDatabase.

#define FILEBUF_OPEN "_ZNSt13basic_filebufIcSt11char_traitsIcEE4openEPKcSt13_Ios_Openmode"

static void *(*_Atomic filebuf_open)(void *, const char *, int);

static void *own_filebuf_open(void *self, const char *path, int mode) {
	struct host *h = host_current;
	if (h && !h->loaded && h->stand_in && !strcmp(path, h->stand_in_for)) path = h->stand_in;
	return filebuf_open(self, path, mode);
}

static void *replacement(struct host *h, const char *name) {
	static const struct { const char *name; void *own; bool follows_blocks; } table[] = {
		{"time", own_time}, {"gettimeofday", own_gettimeofday},
		{"localtime", own_localtime}, {"localtime_r", gmtime_r}, {"mktime", timegm},
		{"exit", own_exit}, {"_exit", own_exit}, {"_Exit", own_exit}, {"pthread_create", host_start_thread},
		{"rand", own_rand}, {"srand", own_srand},
		{"printf", own_printf}, {"__printf_chk", own_printf_chk},
		{"vprintf", own_vprintf}, {"__vprintf_chk", own_vprintf_chk},
		{"puts", own_puts}, {"putchar", own_putchar}, {"write", own_write},
		{"stdout", &log_stream}, {"stderr", &log_stream},
		{"malloc", own_malloc, true}, {"realloc", own_realloc, true}, {"free", own_free, true},
		{"_Znam", own_malloc, true}, {"_ZdaPv", own_free, true}, {"_ZdaPvm", own_free, true}, // new[], delete[]
		{"_Znwm", own_malloc, true}, {"_ZdlPv", own_free, true}, {"_ZdlPvm", own_free, true}, // new, delete
	};
	for (size_t i = 0; i < sizeof table / sizeof *table; i++)
		if (!strcmp(name, table[i].name) && (!table[i].follows_blocks || h->held_back)) return table[i].own;
	if (!strcmp(name, FILEBUF_OPEN)) {
		filebuf_open = dlsym(h->library, name);
		return own_filebuf_open;
	}
	if (!strcmp(name, "_ZSt4cout")) return dlsym(h->library, "_ZSt4cerr"); // std::cout, std::cerr
	return NULL;
}

// An image is a loaded library.
struct image {
	uintptr_t base;
	const ElfW(Dyn) *dynamic;
	uintptr_t sealed, sealed_end; // made read-only once it was linked
	bool thread_local_data;
};

static int read_segments(struct dl_phdr_info *info, size_t size, void *data) {
	struct image *image = data;
	if (info->dlpi_addr != image->base) return 0;
	uintptr_t page = ~((uintptr_t)getpagesize() - 1);
	for (const ElfW(Phdr) *p = info->dlpi_phdr; p < info->dlpi_phdr + info->dlpi_phnum; p++) {
		if (p->p_type == PT_TLS) image->thread_local_data = true;
		if (p->p_type == PT_GNU_RELRO) {
			image->sealed = (image->base + p->p_vaddr) & page;
			image->sealed_end = (image->base + p->p_vaddr + p->p_memsz) & page;
		}
	}
	return 1;
}

static uintptr_t entry(const struct image *image, int tag) {
	for (const ElfW(Dyn) *d = image->dynamic; d->d_tag != DT_NULL; d++)
		if (d->d_tag == tag) return d->d_un.d_val;
	return 0;
}

// glibc turns these entries into addresses, and musl leaves them as offsets.
static const char *table(const struct image *image, int tag) {
	uintptr_t at = entry(image, tag);
	return (const char *)(at < image->base ? at + image->base : at);
}

static void redirect(struct host *h, const struct image *image, int tag, int size_tag, bool addends) {
	const ElfW(Sym) *symbols = (const void *)table(image, DT_SYMTAB);
	const char *names = table(image, DT_STRTAB), *first = table(image, tag);
	size_t size = entry(image, size_tag);
	for (size_t at = 0; at < size; at += addends ? sizeof(ElfW(Rela)) : sizeof(ElfW(Rel))) {
		const ElfW(Rel) *r = (const void *)(first + at);
		size_t index = r->r_info >> (sizeof(void *) == 8 ? 32 : 8);
		if (!index || symbols[index].st_shndx != SHN_UNDEF) continue;
		void *own = replacement(h, names + symbols[index].st_name);
		if (own) *(void **)(image->base + r->r_offset) = own;
	}
}

bool host_isolate(struct host *h) {
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, open_log_stream);

	struct link_map *map;
	if (dlinfo(h->library, RTLD_DI_LINKMAP, &map)) return false;
	struct image image = {.base = map->l_addr, .dynamic = map->l_ld};
	if (!dl_iterate_phdr(read_segments, &image)) return false;
	h->thread_bound = image.thread_local_data;

	size_t sealed = image.sealed_end - image.sealed;
	if (sealed && mprotect((void *)image.sealed, sealed, PROT_READ | PROT_WRITE)) return false;
	redirect(h, &image, DT_RELA, DT_RELASZ, true);
	redirect(h, &image, DT_REL, DT_RELSZ, false);
	redirect(h, &image, DT_JMPREL, DT_PLTRELSZ, entry(&image, DT_PLTREL) == DT_RELA);
	if (sealed && mprotect((void *)image.sealed, sealed, PROT_READ)) return false;

	void (*const *constructors)(void) = (const void *)table(&image, DT_INIT_ARRAY);
	for (size_t i = 0; i < h->held_back / sizeof *constructors; i++) constructors[i]();
	return true;
}
