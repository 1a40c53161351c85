/*
 * Xenstore's keys and watches. Each guest has a store of its own, of a fixed size. So there is
 * nothing to hide from it, no permission to check, and nobody else's room to use up.
 */
#pragma once

#include "guest/io/protocol.h"

#define STORE_KEYS       512
#define STORE_WATCHES    64
#define STORE_PATH_SIZE  128 /* with the zero byte */
#define STORE_VALUE_SIZE 128 /* likewise */
#define STORE_TOKEN_SIZE 64

/* A whole path. One that was given without the first slash lies under the guest's home. */
struct path {
    u8 length;
    u8 implied; /* how much of it the giver left out */
    char text[STORE_PATH_SIZE];
};

/* Every folder above a key is a key too. */
struct key {
    struct path path;
    u8 size;
    char value[STORE_VALUE_SIZE];
};

struct watch {
    struct path path;
    char token[STORE_TOKEN_SIZE];
    bool fired;
    struct path changed; /* or the watched path itself, if several have */
};

struct store {
    char home[24];
    unsigned key_count, watch_count;
    struct key keys[STORE_KEYS];
    struct watch watches[STORE_WATCHES];
};

void store_reset(struct store *store, unsigned domain);

/* False if the text is no path, or too long a one. */
bool store_path(const struct store *store, struct path *path, const char *text);
bool path_is_within(const struct path *path, const struct path *folder);

const struct key *store_find(const struct store *store, const struct path *path);
bool store_is_watched(const struct store *store, const struct path *path);

/* These give NULL, or the name of an error. */
const char *store_write(struct store *store, const struct path *path, const void *value, u32 size);
const char *store_watch(struct store *store, const struct path *path, const char *token);
const char *store_unwatch(struct store *store, const struct path *path, const char *token);

void store_remove(struct store *store, const struct path *path);

/*
 * For the back ends. A key that does not fit, because the guest has filled its store, is left out.
 */
void store_put(struct store *store, const char *folder, const char *name, const char *text, ...)
    PRINTF(4, 5);
const char *store_get(const struct store *store, const char *folder, const char *name); /* or "" */
bool store_get_number(const struct store *store, const char *folder, const char *name, u32 *number);
