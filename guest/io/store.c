#include "guest/io/store.h"
#include "kernel/lib/format.h"

#define MOST_DIGITS 9

void store_reset(struct store *store, unsigned domain)
{
    format(store->home, sizeof(store->home), "/local/domain/%u", domain);
    store->key_count = store->watch_count = 0;
}

static bool may_be_in_name(char c)
{
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '-' ||
           c == '_' || c == '@';
}

bool store_path(const struct store *store, struct path *path, const char *text)
{
    size_t implied = text[0] == '/' ? 0 : strlen(store->home) + 1, length = strlen(text);

    if (!length || implied + length >= STORE_PATH_SIZE)
        return false;
    for (const char *c = text; *c; c++)
        if (!may_be_in_name(*c) && !(*c == '/' && may_be_in_name(c[1])))
            return false;
    format(path->text, sizeof(path->text), "%s%s%s", implied ? store->home : "", implied ? "/" : "",
           text);
    path->implied = implied;
    path->length = implied + length;
    return true;
}

/* From the end, where paths differ. */
static bool begin_alike(const struct path *a, const struct path *b, unsigned length)
{
    while (length && a->text[length - 1] == b->text[length - 1])
        length--;
    return !length;
}

static bool are_same(const struct path *a, const struct path *b)
{
    return a->length == b->length && begin_alike(a, b, a->length);
}

bool path_is_within(const struct path *path, const struct path *folder)
{
    return path->length >= folder->length && begin_alike(path, folder, folder->length) &&
           (path->length == folder->length || path->text[folder->length] == '/');
}

const struct key *store_find(const struct store *store, const struct path *path)
{
    for (const struct key *key = store->keys; key < store->keys + store->key_count; key++)
        if (are_same(&key->path, path))
            return key;
    return NULL;
}

bool store_is_watched(const struct store *store, const struct path *path)
{
    for (unsigned i = 0; i < store->watch_count; i++)
        if (path_is_within(path, &store->watches[i].path))
            return true;
    return false;
}

static void fire(struct watch *watch, const struct path *changed)
{
    watch->changed = watch->fired && !are_same(&watch->changed, changed) ? watch->path : *changed;
    watch->fired = true;
}

static void announce(struct store *store, const struct path *changed, bool removed)
{
    for (struct watch *watch = store->watches; watch < store->watches + store->watch_count; watch++)
        if (path_is_within(changed, &watch->path))
            fire(watch, changed);
        else if (removed && path_is_within(&watch->path, changed))
            fire(watch, &watch->path);
}

static struct key *make_one_key(struct store *store, const struct path *path)
{
    struct key *key = (struct key *)store_find(store, path);

    if (key || store->key_count == STORE_KEYS)
        return key;
    key = &store->keys[store->key_count++];
    *key = (struct key){.path = *path};
    key->path.text[path->length] = '\0';
    return key;
}

/* With the folders above it. */
static struct key *make_key(struct store *store, const struct path *path)
{
    struct path folder = *path;

    for (folder.length = 1; folder.length < path->length; folder.length++)
        if (path->text[folder.length] == '/' && !make_one_key(store, &folder))
            return NULL;
    return make_one_key(store, path);
}

const char *store_write(struct store *store, const struct path *path, const void *value, u32 size)
{
    if (size >= STORE_VALUE_SIZE)
        return "E2BIG";

    struct key *key = make_key(store, path);
    if (!key)
        return "ENOSPC";
    memcpy(key->value, value, size);
    key->value[size] = '\0';
    key->size = size;
    announce(store, path, false);
    return NULL;
}

void store_remove(struct store *store, const struct path *path)
{
    for (unsigned i = store->key_count; i--;)
        if (path_is_within(&store->keys[i].path, path))
            memmove(&store->keys[i], &store->keys[--store->key_count], sizeof(struct key));
    announce(store, path, true);
}

static struct watch *find_watch(struct store *store, const struct path *path, const char *token)
{
    for (struct watch *watch = store->watches; watch < store->watches + store->watch_count; watch++)
        if (are_same(&watch->path, path) && !strcmp(watch->token, token))
            return watch;
    return NULL;
}

/* A watch fires once as it is set, so that its owner need not read the key first. */
const char *store_watch(struct store *store, const struct path *path, const char *token)
{
    if (find_watch(store, path, token))
        return "EEXIST";
    if (strlen(token) >= STORE_TOKEN_SIZE || store->watch_count == STORE_WATCHES)
        return "E2BIG";

    struct watch *watch = &store->watches[store->watch_count++];
    *watch = (struct watch){.path = *path, .fired = true, .changed = *path};
    memcpy(watch->token, token, strlen(token));
    return NULL;
}

const char *store_unwatch(struct store *store, const struct path *path, const char *token)
{
    struct watch *watch = find_watch(store, path, token);

    if (!watch)
        return "ENOENT";
    memmove(watch, &store->watches[--store->watch_count], sizeof(*watch));
    return NULL;
}

static struct path joined(const struct store *store, const char *folder, const char *name)
{
    char text[STORE_PATH_SIZE];
    struct path path;

    format(text, sizeof(text), "%s/%s", folder, name);
    ASSERT(store_path(store, &path, text));
    return path;
}

void store_put(struct store *store, const char *folder, const char *name, const char *text, ...)
{
    struct path path = joined(store, folder, name);
    char value[STORE_VALUE_SIZE];

    FORMAT_ARGUMENTS(value, sizeof(value), text);
    store_write(store, &path, value, strlen(value));
}

const char *store_get(const struct store *store, const char *folder, const char *name)
{
    struct path path = joined(store, folder, name);
    const struct key *key = store_find(store, &path);

    return key ? key->value : "";
}

bool store_get_number(const struct store *store, const char *folder, const char *name, u32 *number)
{
    const char *value = store_get(store, folder, name);
    size_t digits = strlen(value);

    *number = 0;
    for (size_t i = 0; i < digits; i++) {
        if (value[i] < '0' || value[i] > '9' || i == MOST_DIGITS)
            return false;
        *number = 10 * *number + (value[i] - '0');
    }
    return digits;
}
