/* The folder is found without reading outside a node or writing outside the buffer. */
#include "boot/efi.h"
#include "test/fuzz/fuzz.h"

#include <stdlib.h>

#define MOST_BYTES 512
#define ROOM       24

struct path {
    u8 nodes[2 * MOST_BYTES];
    size_t size;
    u16 letters[MOST_BYTES]; /* of its file names, without backslashes */
    size_t count;
};

static void add_node(struct path *path, struct input *input)
{
    struct efi_path *node = (void *)(path->nodes + path->size);

    node->type = take(input, 1) % EFI_PATH_END;
    node->subtype = take(input, 1);
    node->size = sizeof(*node);
    for (u64 left = take(input, 1); left && input->left; left--)
        path->nodes[path->size + node->size++] = take(input, 1);
    path->size += node->size;
    if (node->type == EFI_PATH_MEDIA && node->subtype == EFI_PATH_FILE)
        for (size_t i = 0; sizeof(*node) + 2 * i + 2 <= node->size && node->name[i]; i++)
            if (node->name[i] != '\\')
                path->letters[path->count++] = node->name[i];
}

/* Each node is a type, a subtype, a count, and that many bytes. */
int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
    struct input input = {data, MIN(size, MOST_BYTES)};
    struct path path = {0};
    u16 folder[ROOM];

    while (input.left)
        add_node(&path, &input);
    path.nodes[path.size] = size % 2 ? EFI_PATH_END : 0; /* or a node too short to be one */

    u8 *nodes = copy_of(path.nodes, path.size + sizeof(struct efi_path));
    size_t length = device_path_folder((void *)nodes, folder, ROOM), seen = 0;
    ASSERT(length <= ROOM && (!length || folder[length - 1] == '\\'));
    for (size_t i = 0; i < length; i++) {
        ASSERT(folder[i] == '\\' || (seen < path.count && folder[i] == path.letters[seen]));
        seen += folder[i] != '\\';
    }
    free(nodes);
    return 0;
}
