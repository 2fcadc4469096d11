/* Gems: a small engine with a planted crash, in C that is also C++.
 *
 * A miner walks about and picks up gems. Holding A pulls the nearest gem closer. The bug: once the
 * last gem is gone there is no nearest one, and A then follows a null pointer.
 *
 *     gems play STORE BUNDLE [SEED [FRAMES]]   a made-up player plays at full speed, and is recorded
 *     gems serve                               the same engine, for replay-probe --machine
 */
#define REEL_IMPLEMENTATION
#include "../reel.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* ---- The engine, which knows nothing of recording ---- */

enum { WIDTH = 160, HEIGHT = 120, GEMS = 24, SIZE = 6 };

typedef struct Point {
    int32_t x, y;
} Point;

/* All that a step reads or writes. It has no pointers and no padding, so its bytes are its state. */
typedef struct World {
    int32_t score; /* the gems that are taken, which are the first ones */
    Point miner;
    Point gems[GEMS];
} World;

static uint32_t next_random(uint64_t *seed) {
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(*seed >> 33);
}

static void begin(World *world, uint64_t seed) {
    world->score = 0;
    world->miner.x = WIDTH / 2;
    world->miner.y = HEIGHT / 2;
    for (int i = 0; i < GEMS; i++) {
        world->gems[i].x = (int32_t)(next_random(&seed) % (WIDTH - SIZE));
        world->gems[i].y = (int32_t)(next_random(&seed) % (HEIGHT - SIZE));
    }
}

static int32_t distance(Point a, Point b) { return abs(a.x - b.x) + abs(a.y - b.y); }

static int32_t clamp(int32_t value, int32_t low, int32_t high) {
    return value < low ? low : value > high ? high : value;
}

static Point *nearest_gem(World *world) {
    Point *nearest = NULL;
    for (int32_t i = clamp(world->score, 0, GEMS); i < GEMS; i++) {
        if (!nearest || distance(world->gems[i], world->miner) < distance(*nearest, world->miner)) {
            nearest = &world->gems[i];
        }
    }
    return nearest;
}

static void step(World *world, uint16_t held) {
    Point *miner = &world->miner;
    Point *gem = NULL;
    miner->x = clamp(miner->x + !!(held & REEL_RIGHT) - !!(held & REEL_LEFT), 0, WIDTH - SIZE);
    miner->y = clamp(miner->y + !!(held & REEL_DOWN) - !!(held & REEL_UP), 0, HEIGHT - SIZE);
    gem = nearest_gem(world);
    if (held & REEL_A) {
        gem->x += clamp(miner->x - gem->x, -1, 1); /* NOLINT(clang-analyzer-core.NullDereference): the bug */
        gem->y += clamp(miner->y - gem->y, -1, 1);
    }
    if (gem && distance(*gem, *miner) < SIZE) {
        *gem = world->gems[clamp(world->score++, 0, GEMS - 1)];
    }
}

static uint64_t checksum(const World *world) {
    uint64_t sum = 0xcbf29ce484222325U; /* FNV-1a */
    for (size_t i = 0; i < sizeof *world; i++) {
        sum = (sum ^ ((const unsigned char *)world)[i]) * 0x100000001b3U;
    }
    return sum;
}

static unsigned char screen[HEIGHT][WIDTH][4];

static void fill(Point corner, int32_t width, int32_t height, uint32_t rgb) {
    for (int32_t y = clamp(corner.y, 0, HEIGHT); y < clamp(corner.y + height, 0, HEIGHT); y++) {
        for (int32_t x = clamp(corner.x, 0, WIDTH); x < clamp(corner.x + width, 0, WIDTH); x++) {
            screen[y][x][0] = (unsigned char)(rgb >> 16);
            screen[y][x][1] = (unsigned char)(rgb >> 8);
            screen[y][x][2] = (unsigned char)rgb;
            screen[y][x][3] = 255;
        }
    }
}

static void draw(const World *world) {
    const Point origin = {0, 0};
    fill(origin, WIDTH, HEIGHT, 0x1c1a2e);
    fill(origin, clamp(world->score, 0, GEMS) * WIDTH / GEMS, 2, 0x5fd38d);
    for (int32_t i = clamp(world->score, 0, GEMS); i < GEMS; i++) {
        fill(world->gems[i], SIZE - 2, SIZE - 2, 0x4cc9f0);
    }
    fill(world->miner, SIZE, SIZE, 0xffb703);
}

/* ---- Recording it ---- */

static World game;

static reel_description describe(void) {
    static const reel_region ram = {"world", &game, 0, sizeof game};
    reel_description description;
    memset(&description, 0, sizeof description);
    description.name = "gems";
    description.version = "1.0";
    description.buttons = REEL_UP | REEL_DOWN | REEL_LEFT | REEL_RIGHT | REEL_A;
    description.regions = &ram;
    description.region_count = 1;
    return description;
}

/* Stands in for a player, who changes direction now and then, and seldom holds A. */
static uint16_t read_pad(uint64_t *seed, uint16_t held) {
    if (next_random(seed) % 20 != 0) {
        return held;
    }
    held = (uint16_t)(next_random(seed) & (REEL_UP | REEL_DOWN | REEL_LEFT | REEL_RIGHT));
    return next_random(seed) % 8 == 0 ? (uint16_t)(held | REEL_A) : held;
}

static int play(const char *store, const char *bundle, uint64_t seed, uint64_t frames) {
    const reel_description description = describe();
    reel *r = NULL;
    uint16_t held = 0;

    begin(&game, seed);
    r = reel_start("replay-probe", store, "run", &description, &game, sizeof game);
    reel_report_on_crash(r, bundle, 30);
    for (uint64_t frame = 0; frame < frames; frame++) {
        held = read_pad(&seed, held);
        reel_input(r, &held, sizeof held);
        step(&game, held);
        reel_value(r, "score", game.score);
        reel_frame(r, checksum(&game), reel_keyframe_due(r) ? &game : NULL, sizeof game);
    }

    printf("The score is %d.\n", (int)game.score);
    if (reel_wait(r, 60000) == REEL_OK) {
        printf("Recorded as %s.\n", reel_name(r));
    } else {
        printf("Not recorded: %s\n", reel_error(r) ? reel_error(r) : reel_warning(r));
    }
    reel_stop(r);
    return 0;
}

/* ---- Replaying it ---- */

static const char *on_step(void *world, const void *input, size_t size) {
    step((World *)world, reel_pad(input, size, 0));
    return NULL;
}

static const char *on_restore(void *world, const void *state, size_t size) {
    if (size != sizeof(World)) {
        return "that is not a state of this version of gems";
    }
    memcpy(world, state, size);
    return NULL;
}

static const void *on_snapshot(void *world, size_t *size) {
    *size = sizeof(World);
    return world;
}

static uint64_t on_checksum(void *world) { return checksum((const World *)world); }

static const void *on_picture(void *world, uint32_t *width, uint32_t *height) {
    draw((const World *)world);
    *width = WIDTH;
    *height = HEIGHT;
    return screen;
}

static int serve(void) {
    const reel_description description = describe();
    reel_callbacks engine;

    begin(&game, 1);
    memset(&engine, 0, sizeof engine);
    engine.description = &description;
    engine.user = &game;
    engine.step = on_step;
    engine.restore = on_restore;
    engine.snapshot = on_snapshot;
    engine.checksum = on_checksum;
    engine.picture = on_picture;
    return reel_serve(&engine);
}

int main(int argc, char **argv) {
    if (argc == 2 && strcmp(argv[1], "serve") == 0) {
        return serve();
    }
    if (argc >= 4 && argc <= 6 && strcmp(argv[1], "play") == 0) {
        return play(argv[2], argv[3], argc > 4 ? strtoull(argv[4], NULL, 10) : 1,
                    argc > 5 ? strtoull(argv[5], NULL, 10) : UINT64_MAX);
    }
    (void)fputs("usage: gems play STORE BUNDLE [SEED [FRAMES]]\n       gems serve\n", stderr);
    return 2;
}
