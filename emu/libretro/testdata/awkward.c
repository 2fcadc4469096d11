// A core with the habits that the real ones in the tests lack. It prints, keeps
// its state in thread-local data, wants a path, repeats every second picture,
// scribbles over each picture once it is sent, and cannot save while R3 is held.
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static bool (*environment)(unsigned, void *);
static void (*video)(const void *, unsigned, unsigned, size_t);
static int16_t (*input)(unsigned, unsigned, unsigned, unsigned);
static __thread uint8_t frames;
static uint8_t ram[4];

unsigned retro_api_version(void) { return 1; }
void retro_get_system_info(void *out) {
	struct { const char *name, *version, *extensions; bool needs_path, no_unzip; } info = {"awkward", "1", "odd", true};
	memcpy(out, &info, sizeof info);
}
void retro_get_system_av_info(void *out) {
	struct { unsigned size[4]; float aspect; double frames, samples; } info = {{2, 1, 2, 1}, 2, 60000.0 / 1001, 8000};
	memcpy(out, &info, sizeof info);
}
void retro_set_environment(void *f) { environment = f; }
void retro_set_video_refresh(void *f) { video = f; }
void retro_set_input_state(void *f) { input = f; }
void retro_set_audio_sample(void *f) {}
void retro_set_audio_sample_batch(void *f) {}
void retro_set_input_poll(void *f) {}
void retro_set_controller_port_device(unsigned port, unsigned device) {}
void retro_init(void) { puts("said by puts"); }
void retro_deinit(void) {}
bool retro_load_game(const char **path) {
	FILE *f = fopen(*path, "rb");
	return f && fread(ram + 3, 1, 1, f) == 1 && !fclose(f);
}
void retro_unload_game(void) {}
void retro_reset(void) {}
void retro_run(void) {
	ram[0] = ++frames;
	ram[1] = input(3, 1, 0, 15);
	printf("said by printf %d\n", frames);
	fprintf(stdout, "said by fprintf %d\n", frames);
	fflush(stdout);
	if (write(1, "said by write\n", 14) < 0) return;
	static uint16_t pixels[2];
	pixels[0] = 0x7c00;
	pixels[1] = 0x03ff;
	video(frames % 2 ? pixels : NULL, 2, 1, sizeof pixels);
	memset(pixels, 0x55, sizeof pixels);
}
size_t retro_serialize_size(void) { return 8; }
bool retro_serialize(uint8_t *state, size_t size) {
	state[0] = frames;
	return !ram[1];
}
bool retro_unserialize(const uint8_t *state, size_t size) {
	ram[0] = frames = state[0];
	return size == 8;
}
void *retro_get_memory_data(unsigned kind) { return kind == 2 ? ram : NULL; }
size_t retro_get_memory_size(unsigned kind) { return kind == 2 ? sizeof ram : 0; }
