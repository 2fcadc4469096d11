// A libretro core that does as its options say: see Puppet in puppet.go.

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { GET_VARIABLE = 15, SET_VARIABLES = 16, SET_SYSTEM_AV_INFO = 32, QUIRKS_OLD = 44, QUIRKS = 87 };
enum { INCOMPLETE = 1, MUST_INITIALIZE = 2, MEMORY_SAVE = 0, MEMORY_SYSTEM = 2, PAD = 1, ALL_BUTTONS = 256 };
enum { SIDE = 8, LINE = 512 };

struct variable {
	const char *key, *value;
};

struct system_info {
	const char *name, *version, *extensions;
	bool needs_path, no_unzip;
};

struct av_info {
	unsigned width, height, max_width, max_height;
	float aspect;
	double frame_rate, sample_rate;
};

static bool (*environment)(unsigned, void *);
static void (*video)(const void *, unsigned, unsigned, size_t);
static int16_t (*input)(unsigned, unsigned, unsigned, unsigned);

static struct {
	uint8_t frames, mix, boots, bytes, files, name[11];
} ram;
static uint8_t save[4]; // which its states leave out
static long frames_run; // by this copy

static const char *option(const char *key) {
	struct variable v = {key, NULL};
	return environment(GET_VARIABLE, &v) ? v.value : "";
}

static bool is(const char *key, const char *value) { return strcmp(option(key), value) == 0; }

static long cue(void) { return strtol(option("frame"), NULL, 10); }

static bool ready(void) { return !is("act", "start-late") || frames_run >= cue(); }

static int overflow(int depth) { // NOLINT(misc-no-recursion)
	volatile int room[LINE] = {depth};
	return depth < 0 ? 0 : overflow(depth + 1) + room[0];
}

static void *crash(void *nothing) {
	*(volatile int *)nothing = 1; // NOLINT(clang-analyzer-core.NullDereference)
	return NULL;
}

static void misbehave(const char *where) {
	if (!is("in", where)) return;
	if (is("act", "crash")) crash(NULL);
	if (is("act", "abort")) abort();
	if (is("act", "exit")) exit(0);
	if (is("act", "overflow")) overflow(0);
	pthread_t thread;
	if (is("act", "crash-a-thread") && pthread_create(&thread, NULL, crash, NULL) == 0) pthread_join(thread, NULL);
	if (is("act", "sleep")) {
		for (;;) pause();
	}
	for (volatile bool spin = is("act", "spin"); spin;) {}
}

// read_game adds up a file's bytes. Of a cue sheet or a playlist, it reads the files that it names.
static bool read_game(const char *path) { // NOLINT(misc-no-recursion)
	FILE *file = fopen(path, "rb");
	if (!file) return false;
	bool is_cue = strstr(path, ".cue"), is_playlist = strstr(path, ".m3u"), found = true;
	char line[LINE], next[2 * LINE];
	while (found && (is_cue || is_playlist) && fgets(line, sizeof line, file)) {
		char *name = is_cue ? strchr(line, '"') : line;
		if (!name) continue;
		name += is_cue;
		name[strcspn(name, "\"\n")] = 0;
		(void)snprintf(next, sizeof next, "%.*s/%s", (int)(strrchr(path, '/') - path), path, name);
		found = read_game(next);
	}
	for (int c = fgetc(file); c != EOF; c = fgetc(file)) ram.bytes += c;
	ram.files++;
	return fclose(file) == 0 && found;
}

bool retro_load_game(const char **path) {
	misbehave("load");
	uint64_t quirks = (is("act", "start-late") ? MUST_INITIALIZE : 0) | (is("act", "forget") ? INCOMPLETE : 0);
	environment(is("header", "old") ? QUIRKS_OLD : QUIRKS, &quirks);
	(void)snprintf((char *)ram.name, sizeof ram.name, "%s", strrchr(*path, '/') + 1);
	return read_game(*path);
}

void retro_get_system_av_info(struct av_info *av) { *av = (struct av_info){SIDE, SIDE, SIDE, SIDE, 1.25F, 60, 6000}; }

void retro_run(void) {
	frames_run++;
	if (++ram.frames == 1) ram.boots = ++save[0];
	ram.mix = ram.mix * 3 + input(0, PAD, 0, ALL_BUTTONS) + save[1];
	if (save[1]) save[1] = ram.mix | 1; // only a save that a test has put in stirs the game
	if (ram.frames == cue()) misbehave("run");
	if (ram.frames == cue() && is("act", "turn-pal")) environment(SET_SYSTEM_AV_INFO, &(struct av_info){SIDE, SIDE, SIDE, SIDE, 1.5F, 50, 5000});
	uint16_t pixels[SIDE * SIDE] = {ram.frames};
	video(pixels, SIDE, SIDE, SIDE * sizeof *pixels);
}

size_t retro_serialize_size(void) { return ready() ? sizeof ram : 0; }

bool retro_serialize(void *state, size_t size) {
	if (ram.frames >= cue()) misbehave("save");
	return ready() && size >= sizeof ram && memcpy(state, &ram, sizeof ram);
}

bool retro_unserialize(const void *state, size_t size) {
	misbehave("restore");
	return ready() && memcpy(&ram, state, size < sizeof ram ? size : sizeof ram);
}

void *retro_get_memory_data(unsigned kind) {
	if (kind == MEMORY_SAVE) return save;
	return kind == MEMORY_SYSTEM ? &ram : NULL;
}

size_t retro_get_memory_size(unsigned kind) { return kind == MEMORY_SAVE ? sizeof save : sizeof ram; }

void retro_set_environment(bool (*callback)(unsigned, void *)) {
	static struct variable options[] = {
		{"act", "; well|crash|abort|exit|overflow|crash-a-thread|spin|sleep|start-late|forget|turn-pal"},
		{"in", "; run|load|save|restore|unload"},
		{"frame", "; 1|5|45|200"},
		{"header", "; new|old"},
		{NULL, NULL},
	};
	environment = callback;
	environment(SET_VARIABLES, options);
}

void retro_get_system_info(struct system_info *info) { *info = (struct system_info){"puppet", "1", "pup|cue|m3u|zip|nes", true, true}; }
void retro_set_video_refresh(void (*callback)(const void *, unsigned, unsigned, size_t)) { video = callback; }
void retro_set_input_state(int16_t (*callback)(unsigned, unsigned, unsigned, unsigned)) { input = callback; }
void retro_unload_game(void) { misbehave("unload"); }
unsigned retro_api_version(void) { return 1; }
void retro_set_audio_sample(void *callback) { (void)callback; }
void retro_set_audio_sample_batch(void *callback) { (void)callback; }
void retro_set_input_poll(void *callback) { (void)callback; }
void retro_set_controller_port_device(unsigned port, unsigned device) { (void)(port + device); }
void retro_init(void) {}
void retro_deinit(void) {}
void retro_reset(void) {}
