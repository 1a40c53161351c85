/* Reading a guest kernel: an ELF file with Xen's notes. The file is hostile. */
#pragma once

#include "kernel/lib/base.h"

#define ELF_MAX_SEGMENTS 16

struct elf_segment {
    u64 offset, file_size; /* within the file */
    u64 address, size;     /* in the guest's memory, counted from its first page */
};

struct elf_kernel {
    u64 entry;
    u64 virtual_base; /* where the guest's first page is mapped */
    bool has_hypercall_page;
    u64 hypercall_page; /* guest memory address, inside a segment */
    u64 end;            /* of the highest segment */
    unsigned segment_count;
    struct elf_segment segments[ELF_MAX_SEGMENTS];
};

/* Returns NULL, or a sentence on what is wrong with the file and how to mend it. */
const char *elf_read(struct elf_kernel *kernel, const u8 *file, size_t size, bool pvh);
