//go:build cgo && (linux || darwin)

// The answers to what a core asks of its frontend.

#include "host.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
	EXPERIMENTAL = 0x10000,
	GET_CAN_DUPE = 3,
	SET_MESSAGE = 6,
	GET_SYSTEM_DIRECTORY = 9,
	SET_PIXEL_FORMAT = 10,
	GET_VARIABLE = 15,
	SET_VARIABLES = 16,
	GET_VARIABLE_UPDATE = 17,
	GET_LOG_INTERFACE = 27,
	GET_SAVE_DIRECTORY = 31,
	SET_SYSTEM_AV_INFO = 32,
	SET_CONTROLLER_INFO = 35,
	SET_MEMORY_MAPS = 36 | EXPERIMENTAL,
	SET_GEOMETRY = 37,
	SET_SERIALIZATION_QUIRKS_OLD = 44, // its number in older headers
	GET_AUDIO_VIDEO_ENABLE = 47 | EXPERIMENTAL,
	GET_INPUT_BITMASKS = 51 | EXPERIMENTAL,
	GET_CORE_OPTIONS_VERSION = 52,
	GET_SAVESTATE_CONTEXT = 72 | EXPERIMENTAL,
	SET_SERIALIZATION_QUIRKS = 87
};

enum { PIXEL_FORMATS = 3, VIDEO_AND_AUDIO = 3, STATE_FOR_DISK = 0, MAP_READ_ONLY = 1, LOG_WARNING = 2 };

// A core is told which of its quirks are understood. The one left out would have
// it change the size of its states, and so their bytes.
enum { KNOWN_QUIRKS = 0x7f & ~8 };

struct variable {
	const char *key, *value;
};

struct descriptor {
	uint64_t flags;
	uint8_t *base;
	size_t offset, start, select, disconnect, size;
	const char *space;
};

struct port {
	const void *devices;
	unsigned count;
};

struct memory_map {
	const struct descriptor *descriptors;
	unsigned count;
};

void host_vlog(int level, const char *format, va_list args) {
	struct host *h = host_current;
	if (!h || level < h->log_level) return;
	size_t room = HOST_LOG_BYTES - h->log_size;
	int n = vsnprintf(h->log + h->log_size, room, format, args);
	if (n > 0) h->log_size += (size_t)n < room ? (size_t)n : room - 1;
}

static void on_log(int level, const char *format, ...) {
	va_list args;
	va_start(args, format);
	host_vlog(level, format, args);
	va_end(args);
}

static struct host_option *option(struct host *h, const char *key, bool add) {
	for (int i = 0; i < h->option_count; i++)
		if (!strcmp(h->options[i].key, key)) return &h->options[i];
	if (!add || h->option_count == HOST_MAX_OPTIONS) return NULL;
	struct host_option *o = &h->options[h->option_count];
	if (!(o->key = strdup(key))) return NULL;
	h->option_count++;
	return o;
}

void host_choose(struct host *h, const char *key, const char *value) {
	struct host_option *o = option(h, key, true);
	if (o && !o->chosen) o->chosen = strdup(value);
}

// declare takes options written as "Description; default|other|other".
static void declare(struct host *h, const struct variable *v) {
	for (; v->key; v++) {
		const char *values = v->value ? strstr(v->value, "; ") : NULL;
		struct host_option *o = values ? option(h, v->key, true) : NULL;
		if (!o) continue;
		values += 2;
		free(o->values);
		o->values = strdup(values);
		// The core may still hold the default that it was given earlier.
		if (!o->fallback) o->fallback = strndup(values, strcspn(values, "|"));
	}
}

static bool listed(const char *values, const char *value) {
	for (;;) {
		size_t n = strcspn(values, "|");
		if (n == strlen(value) && !memcmp(values, value, n)) return true;
		if (!values[n]) return false;
		values += n + 1;
	}
}

// answer never gives a core a value that it did not declare, since cores do not check.
static bool answer(struct host *h, struct variable *v) {
	struct host_option *o = v->key ? option(h, v->key, false) : NULL;
	if (!o || !o->values) {
		v->value = NULL;
		return false;
	}
	v->value = o->chosen && listed(o->values, o->chosen) ? o->chosen : o->fallback;
	return v->value != NULL;
}

static void copy_map(struct host *h, const struct memory_map *map) {
	h->map_count = 0;
	for (unsigned i = 0; i < map->count && h->map_count < HOST_MAX_MAPS; i++) {
		const struct descriptor *d = &map->descriptors[i];
		if (d->base && d->size && !(d->flags & MAP_READ_ONLY))
			h->maps[h->map_count++] = (struct host_memory){d->base + d->offset, d->size, d->start};
	}
}

bool host_environment(unsigned command, void *data) {
	struct host *h = host_current;
	if (command == GET_INPUT_BITMASKS) return true;
	if (!h || !data) return false;
	switch (command) {
	case GET_CAN_DUPE:
		*(bool *)data = true;
		return true;
	case SET_MESSAGE: // meant for the screen, such as the name of a missing BIOS
		if (*(const char **)data) on_log(LOG_WARNING, "%s\n", *(const char **)data);
		return true;
	case GET_SYSTEM_DIRECTORY:
		*(const char **)data = h->system_dir;
		return true;
	case GET_SAVE_DIRECTORY:
		*(const char **)data = h->save_dir;
		return true;
	case SET_PIXEL_FORMAT:
		if (*(unsigned *)data >= PIXEL_FORMATS) return false;
		if (*(unsigned *)data != h->pixel_format) h->frame.pixels = NULL;
		h->pixel_format = *(unsigned *)data;
		return true;
	case GET_CORE_OPTIONS_VERSION: // every core can fall back on the first form
		*(unsigned *)data = 0;
		return true;
	case SET_VARIABLES:
		declare(h, data);
		return true;
	case GET_VARIABLE:
		return answer(h, data);
	case GET_VARIABLE_UPDATE:
		*(bool *)data = false;
		return true;
	case GET_LOG_INTERFACE:
		*(void (**)(int, const char *, ...))data = on_log;
		return true;
	case SET_MEMORY_MAPS:
		copy_map(h, data);
		return true;
	case SET_SYSTEM_AV_INFO:
		host_set_av_info(h, data);
		h->retimed = true;
		return true;
	case SET_CONTROLLER_INFO:
		h->declared_ports = 0;
		while (h->declared_ports < HOST_PADS && ((const struct port *)data)[h->declared_ports].devices) h->declared_ports++;
		return true;
	case SET_GEOMETRY:
		h->aspect = ((const struct host_geometry *)data)->aspect;
		return true;
	case SET_SERIALIZATION_QUIRKS_OLD:
	case SET_SERIALIZATION_QUIRKS:
		h->quirks = *(uint64_t *)data &= KNOWN_QUIRKS;
		return true;
	case GET_AUDIO_VIDEO_ENABLE:
		*(int *)data = VIDEO_AND_AUDIO;
		return true;
	case GET_SAVESTATE_CONTEXT:
		*(int *)data = STATE_FOR_DISK;
		return true;
	}
	return false;
}
