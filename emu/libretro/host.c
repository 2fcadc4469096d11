//go:build cgo && (linux || darwin)

// Loading a core, calling it, and the callbacks of a running frame.

#include "host.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// The part of the libretro ABI that is used here.

enum { API_VERSION = 1, DEVICE_PAD = 1, DEVICE_KIND = 0xff, ALL_BUTTONS = 256 };
enum { MEMORY_SAVE = 0, MEMORY_SYSTEM = 2, PIXELS_32_BIT = 1 };

struct system_info {
	const char *name, *version, *extensions;
	bool needs_path, no_unzip;
};

struct game_info {
	const char *path;
	const void *data;
	size_t size;
	const char *meta;
};

#define CORE_FUNCTIONS(F) \
	F(unsigned, api_version, void) \
	F(void, get_system_info, struct system_info *) \
	F(void, get_system_av_info, struct host_av_info *) \
	F(void, set_environment, bool (*)(unsigned, void *)) \
	F(void, set_video_refresh, void (*)(const void *, unsigned, unsigned, size_t)) \
	F(void, set_audio_sample, void (*)(int16_t, int16_t)) \
	F(void, set_audio_sample_batch, size_t (*)(const int16_t *, size_t)) \
	F(void, set_input_poll, void (*)(void)) \
	F(void, set_input_state, int16_t (*)(unsigned, unsigned, unsigned, unsigned)) \
	F(void, set_controller_port_device, unsigned, unsigned) \
	F(void, init, void) \
	F(void, deinit, void) \
	F(bool, load_game, const struct game_info *) \
	F(void, unload_game, void) \
	F(void, run, void) \
	F(void, reset, void) \
	F(size_t, serialize_size, void) \
	F(bool, serialize, void *, size_t) \
	F(bool, unserialize, const void *, size_t) \
	F(void *, get_memory_data, unsigned) \
	F(size_t, get_memory_size, unsigned)

struct core_api {
#define DECLARE(result, name, ...) result (*name)(__VA_ARGS__);
	CORE_FUNCTIONS(DECLARE)
};

__thread struct host *host_current;

void host_keep_frame(struct host *h) {
	struct host_frame *f = &h->frame;
	if (!f->pixels || f->pixels == h->frame_copy) return;
	size_t row = f->width * (h->pixel_format == PIXELS_32_BIT ? 4 : 2);
	if (row * f->height > h->frame_capacity) {
		free(h->frame_copy);
		h->frame_copy = malloc(row * f->height);
		h->frame_capacity = h->frame_copy ? row * f->height : 0;
	}
	for (unsigned y = 0; h->frame_copy && y < f->height; y++)
		memcpy(h->frame_copy + y * row, f->pixels + y * f->pitch, row);
	f->pixels = h->frame_copy;
	f->pitch = row;
}

static void on_video(const void *pixels, unsigned width, unsigned height, size_t pitch) {
	struct host *h = host_current;
	// NULL repeats the last picture, and -1 is one that only a GPU has.
	if (!h || !h->running || !pixels || pixels == (void *)-1) return;
	if (!width || !height || width > HOST_MAX_SIDE || height > HOST_MAX_SIDE) return;
	if (pitch < width * (h->pixel_format == PIXELS_32_BIT ? 4 : 2)) return;
	h->frame = (struct host_frame){pixels, width, height, pitch};
	if (!h->borrow_frame) host_keep_frame(h);
}

static size_t on_samples(const int16_t *samples, size_t pairs) {
	struct host *h = host_current;
	if (!h || !h->running || !pairs || pairs > (HOST_MAX_SAMPLES - h->sample_count) / 2) return pairs;
	size_t count = h->sample_count + 2 * pairs;
	if (count > h->sample_capacity) {
		int16_t *grown = realloc(h->samples, 2 * count * sizeof *grown);
		if (!grown) return pairs;
		h->samples = grown;
		h->sample_capacity = 2 * count;
	}
	memcpy(h->samples + h->sample_count, samples, 2 * pairs * sizeof *samples);
	h->sample_count = count;
	return pairs;
}

static void on_sample(int16_t left, int16_t right) { on_samples((int16_t[]){left, right}, 1); }

static void on_poll(void) {}

static int16_t on_input(unsigned port, unsigned device, unsigned index, unsigned id) {
	struct host *h = host_current;
	if (h) h->input_read = true;
	if (!h || port >= HOST_PADS || (device & DEVICE_KIND) != DEVICE_PAD) return 0;
	if (id == ALL_BUTTONS) return (int16_t)h->pads[port];
	return id < 16 && (h->pads[port] >> id & 1);
}

static bool bind(struct host *h, char *why, size_t why_size) {
#define BIND(result, name, ...) \
	if (!(*(void **)&h->api->name = dlsym(h->library, "retro_" #name))) { \
		snprintf(why, why_size, "it has no function retro_" #name); \
		return false; \
	}
	CORE_FUNCTIONS(BIND)
	if (h->api->api_version() != API_VERSION) {
		snprintf(why, why_size, "it has version %u of the API, not %d", h->api->api_version(), API_VERSION);
		return false;
	}
	if (!host_isolate(h)) {
		snprintf(why, why_size, "its imports cannot be redirected");
		return false;
	}
	struct system_info info = {0};
	h->api->get_system_info(&info);
	h->name = info.name;
	h->version = info.version;
	h->extensions = info.extensions;
	h->needs_path = info.needs_path;
	return true;
}

struct host *host_new(size_t held_back) {
	struct host *h = calloc(1, sizeof *h);
	if (!h || !(h->api = calloc(1, sizeof *h->api))) {
		free(h);
		return NULL;
	}
	h->held_back = held_back;
	return h;
}

static bool open_library(struct host *h, const char *path) {
	h->library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
	if (!h->library) snprintf(h->why, sizeof h->why, "%s", dlerror());
	return h->library && bind(h, h->why, sizeof h->why);
}

void host_set_av_info(struct host *h, const struct host_av_info *av) {
	h->base_width = av->geometry.width;
	h->base_height = av->geometry.height;
	h->aspect = av->geometry.aspect;
	h->frame_rate = av->frame_rate;
	h->sample_rate = av->sample_rate;
}

static void start(struct host *h) {
	h->api->set_environment(host_environment);
	h->api->set_video_refresh(on_video);
	h->api->set_audio_sample(on_sample);
	h->api->set_audio_sample_batch(on_samples);
	h->api->set_input_poll(on_poll);
	h->api->set_input_state(on_input);
	h->api->init();
	h->started = true;
}

static bool load(struct host *h, const void *rom, size_t size) {
	struct game_info game = {.path = h->rom_path};
	if (!h->needs_path) {
		if (!(h->rom = malloc(size))) return false;
		game.data = memcpy(h->rom, rom, size);
		game.size = size;
	}
	if (!(h->loaded = h->api->load_game(&game))) return false;
	struct host_av_info av = {0};
	h->api->get_system_av_info(&av);
	host_set_av_info(h, &av);
	return true;
}

static struct host_memory memory(struct host *h, unsigned kind) {
	uint8_t *data = h->api->get_memory_data(kind);
	return (struct host_memory){.data = data, .size = data ? h->api->get_memory_size(kind) : 0};
}

size_t host_dispatch(struct host *h, enum host_op op, void *data, size_t size) {
	switch (op) {
	case HOST_OPEN:
		return open_library(h, data);
	case HOST_START:
		start(h);
		break;
	case HOST_LOAD:
		return load(h, data, size);
	case HOST_CONNECT:
		for (unsigned port = 0; port < h->ports; port++) h->api->set_controller_port_device(port, size);
		break;
	case HOST_RUN:
		h->sample_count = 0;
		h->input_read = false;
		h->running = true;
		h->api->run();
		h->running = false;
		break;
	case HOST_RESET:
		h->api->reset();
		break;
	case HOST_STATE_SIZE:
		return h->api->serialize_size();
	case HOST_SERIALIZE:
		return h->api->serialize(data, size);
	case HOST_UNSERIALIZE:
		return h->api->unserialize(data, size);
	case HOST_FIND_MEMORY:
		h->system_ram = memory(h, MEMORY_SYSTEM);
		h->save_ram = memory(h, MEMORY_SAVE);
		break;
	case HOST_STOP:
		if (h->loaded) h->api->unload_game();
		if (h->started) h->api->deinit();
		if (h->library) dlclose(h->library);
		break;
	}
	return 0;
}

void host_free(struct host *h) {
	for (int i = 0; i < h->option_count; i++) {
		struct host_option *o = &h->options[i];
		free(o->key);
		free(o->values);
		free(o->fallback);
		free(o->chosen);
	}
	for (int i = 0; i < HOST_MAX_BLOCKS; i++) free(h->blocks[i]);
	free(h->rom_path);
	free(h->system_dir);
	free(h->save_dir);
	free(h->rom);
	free(h->stand_in_for);
	free(h->stand_in);
	free(h->frame_copy);
	free(h->samples);
	free(h->api);
	free(h);
}
