/* Reading a device path (UEFI section 10.3), as far as its end node. */
#include "boot/efi.h"

size_t device_path_folder(const struct efi_path *node, u16 *path, size_t size)
{
    size_t length = 0;

    for (; node && node->type != EFI_PATH_END && node->size >= sizeof(*node);
         node = (const void *)((const u8 *)node + node->size)) {
        size_t room = (node->size - sizeof(*node)) / sizeof(u16);

        if (node->type != EFI_PATH_MEDIA || node->subtype != EFI_PATH_FILE)
            continue;
        for (size_t i = 0; i < room && node->name[i] && length < size; i++) {
            if (!i && length && path[length - 1] != '\\' && node->name[0] != '\\')
                path[length++] = '\\';
            if (length < size)
                path[length++] = node->name[i];
        }
    }
    while (length && path[length - 1] != '\\')
        length--;
    return length;
}
