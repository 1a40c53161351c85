/* Formats are from the System V ABI, chapters 4 and 5. Nothing in the file need be aligned. */
#include "kernel/config/elf.h"
#include "kernel/abi/xen.h"

#define MAX_HEADERS  64
#define MAX_SECTIONS 1024 /* that are searched for notes */
#define MAX_NOTES    1024 /* they are read at each restart, without a preemption point */
#define MAX_ADDRESS  (1024 * GIB)

#define BZIMAGE_MAGIC_AT 0x202   /* in Linux's x86 boot protocol */
#define LOWER_HALF_END   BIT(47) /* the first address that is not canonical */

enum { CLASS_32 = 1, CLASS_64 = 2, LOW_BYTE_FIRST = 1, MACHINE_386 = 3, MACHINE_X86_64 = 62 };
enum { FILE_PROGRAM = 2, FILE_SHARED = 3 };
enum { SEGMENT_LOAD = 1, SEGMENT_NOTE = 4, SECTION_NOTE = 7 };

struct PACKED identity {
    u8 magic[4], class, byte_order, padding[10];
    u16 type, machine;
    u32 version;
};

/* The two classes differ in the size of an address, and in where a segment's flags lie. */
#define FILE_HEADER(address)                                                                       \
    struct PACKED {                                                                                \
        struct identity identity;                                                                  \
        address entry, segments, sections;                                                         \
        u32 flags;                                                                                 \
        u16 size, segment_size, segment_count, section_size, section_count, names;                 \
    }
#define SECTION_HEADER(address)                                                                    \
    struct PACKED {                                                                                \
        u32 name, type;                                                                            \
        address flags, virtual_address, offset, size;                                              \
        u32 link, info;                                                                            \
        address alignment, entry_size;                                                             \
    }
typedef FILE_HEADER(u32) file_header_32;
typedef FILE_HEADER(u64) file_header_64;
typedef SECTION_HEADER(u32) section_32;
typedef SECTION_HEADER(u64) section_64;

struct PACKED segment_32 {
    u32 type, offset, virtual_address, physical_address, file_size, size, flags, alignment;
};
struct PACKED segment {
    u32 type, flags;
    u64 offset, virtual_address, physical_address, file_size, size, alignment;
};

struct table {
    u64 offset, entry_size, count;
};

/* A file of either class. */
struct elf {
    const u8 *bytes;
    u64 size;
    bool wide;
    u64 entry;
    struct table segments, sections;
};

/* The name and the value follow, each padded to four bytes. */
struct PACKED note_header {
    u32 name_size, value_size, type;
};

struct notes {
    unsigned count;
    bool any_of_xen;
    u64 present; /* a bit for each type */
    u64 values[NOTE_PVH_ENTRY + 1];
};
#define NUMERIC_NOTES                                                                              \
    (BIT(NOTE_ENTRY) | BIT(NOTE_HYPERCALL_PAGE) | BIT(NOTE_VIRTUAL_BASE) |                         \
     BIT(NOTE_PADDR_OFFSET) | BIT(NOTE_PVH_ENTRY))

#define TRUNCATED     "the file is truncated; copy or build it again"
#define NO_XEN_KERNEL "this is no Xen kernel: "
#define DAMAGED(what) what "; the file is damaged or was linked wrongly, so build it again"

static bool within(u64 start, u64 size, u64 limit)
{
    return start <= limit && size <= limit - start;
}

static bool overlap(u64 a, u64 a_size, u64 b, u64 b_size)
{
    return MAX(a, b) < MIN(a + a_size, b + b_size);
}

static const char *check_identity(const u8 *file, size_t size)
{
    const struct identity *identity = (const void *)file;

    if (size < 4 || memcmp(file, "\177ELF", 4)) {
        if (size >= BZIMAGE_MAGIC_AT + 4 && !memcmp(file + BZIMAGE_MAGIC_AT, "HdrS", 4))
            return "this is a bzImage; give the ELF kernel inside it, which the launcher unpacks";
        return NO_XEN_KERNEL "it is not an ELF file; give a kernel that was built for Xen";
    }
    if (size < sizeof(file_header_64))
        return TRUNCATED;
    if (identity->class != CLASS_32 && identity->class != CLASS_64)
        return DAMAGED("the ELF file is of neither 32 nor 64 bits");
    if (identity->byte_order != LOW_BYTE_FIRST ||
        (identity->machine != MACHINE_X86_64 &&
         (identity->machine != MACHINE_386 || identity->class != CLASS_32)))
        return "this ELF file is for another architecture; give an x86-64 kernel";
    if (identity->type != FILE_PROGRAM && identity->type != FILE_SHARED)
        return "this ELF file is not an executable; give the linked kernel";
    return NULL;
}

#define TAKE_HEADER(elf, header)                                                                   \
    do {                                                                                           \
        (elf)->entry = (header)->entry;                                                            \
        (elf)->segments =                                                                          \
            (struct table){(header)->segments, (header)->segment_size, (header)->segment_count};   \
        (elf)->sections =                                                                          \
            (struct table){(header)->sections, (header)->section_size, (header)->section_count};   \
    } while (0)

static bool holds(const struct elf *elf, struct table table)
{
    return within(table.offset, table.count * table.entry_size, elf->size);
}

static const void *entry_of(const struct elf *elf, struct table table, unsigned index)
{
    return elf->bytes + table.offset + index * table.entry_size;
}

static const char *read_header(struct elf *elf, const u8 *file, size_t size)
{
    const char *error = check_identity(file, size);
    if (error)
        return error;

    *elf = (struct elf){file, size, .wide = ((const struct identity *)file)->class == CLASS_64};
    if (elf->wide)
        TAKE_HEADER(elf, (const file_header_64 *)file);
    else
        TAKE_HEADER(elf, (const file_header_32 *)file);
    if (elf->segments.entry_size !=
            (elf->wide ? sizeof(struct segment) : sizeof(struct segment_32)) ||
        elf->segments.count > MAX_HEADERS)
        return DAMAGED("the table of segments is malformed");
    return holds(elf, elf->segments) ? NULL : TRUNCATED;
}

static struct segment segment_of(const struct elf *elf, unsigned index)
{
    const struct segment_32 *narrow = entry_of(elf, elf->segments, index);

    if (elf->wide)
        return *(const struct segment *)narrow;
    return (struct segment){
        .type = narrow->type,
        .offset = narrow->offset,
        .physical_address = narrow->physical_address,
        .file_size = narrow->file_size,
        .size = narrow->size,
    };
}

static const char *record_note(struct notes *notes, u32 type, const u8 *bytes, u32 size)
{
    u64 value = 0;

    if (type >= COUNT_OF(notes->values) || !(NUMERIC_NOTES & BIT(type)))
        return NULL;
    if (size != 4 && size != 8)
        return DAMAGED("an address in a Xen note is not 4 or 8 bytes long");
    memcpy(&value, bytes, size);
    if (notes->present & BIT(type) && notes->values[type] != value)
        return DAMAGED("two Xen notes contradict each other");
    notes->present |= BIT(type);
    notes->values[type] = value;
    return NULL;
}

static const char *read_notes(struct notes *notes, const u8 *bytes, u64 size)
{
    const char *error = NULL;

    for (u64 at = 0; !error && within(at, sizeof(struct note_header), size);) {
        const struct note_header *note = (const void *)(bytes + at);
        u64 name = at + sizeof(*note);
        u64 value = name + ROUND_UP((u64)note->name_size, 4);

        if (++notes->count > MAX_NOTES)
            return DAMAGED("there are more than 1024 notes");
        if (!within(value, note->value_size, size))
            return DAMAGED("a note overflows its segment");
        if (note->name_size == 4 && !memcmp(bytes + name, "Xen", 4)) {
            notes->any_of_xen = true;
            error = record_note(notes, note->type, bytes + value, note->value_size);
        }
        at = value + ROUND_UP((u64)note->value_size, 4);
    }
    return error;
}

/* Some linkers give a segment of notes the offset 0, which cannot be right. */
static bool has_notes(struct segment segment)
{
    return segment.type == SEGMENT_NOTE && segment.file_size && segment.offset;
}

/* Also checks that the file holds every segment. */
static const char *search_segments(const struct elf *elf, struct notes *notes)
{
    const char *error = NULL;

    for (unsigned i = 0; !error && i < elf->segments.count; i++) {
        struct segment segment = segment_of(elf, i);

        if (segment.type != SEGMENT_NOTE && segment.type != SEGMENT_LOAD)
            continue;
        if (segment.file_size && !within(segment.offset, segment.file_size, elf->size))
            return TRUNCATED;
        if (!has_notes(segment))
            continue;
        for (unsigned j = 0; j < i; j++) {
            struct segment other = segment_of(elf, j);

            if (has_notes(other) &&
                overlap(segment.offset, segment.file_size, other.offset, other.file_size))
                return DAMAGED("two segments of notes overlap");
        }
        error = read_notes(notes, elf->bytes + segment.offset, segment.file_size);
    }
    return error;
}

static const char *search_sections(const struct elf *elf, struct notes *notes)
{
    const char *error = NULL;

    if (!elf->sections.count)
        return NULL;
    if (elf->sections.entry_size != (elf->wide ? sizeof(section_64) : sizeof(section_32)))
        return DAMAGED("the table of sections is malformed");
    if (!holds(elf, elf->sections))
        return TRUNCATED;
    for (unsigned i = 0; !error && i < MIN(elf->sections.count, MAX_SECTIONS); i++) {
        const section_32 *narrow = entry_of(elf, elf->sections, i);
        const section_64 *wide = (const void *)narrow;
        u64 offset = elf->wide ? wide->offset : narrow->offset;
        u64 size = elf->wide ? wide->size : narrow->size;

        if (narrow->type == SECTION_NOTE)
            error = within(offset, size, elf->size) ? read_notes(notes, elf->bytes + offset, size)
                                                    : TRUNCATED;
    }
    return error;
}

/* As for Xen's loader, sections count only if no segment has a note of Xen's. */
static const char *find_notes(const struct elf *elf, struct notes *notes, bool pvh)
{
    const char *error = search_segments(elf, notes);

    if (!error && !notes->any_of_xen)
        error = search_sections(elf, notes);
    if (error || notes->any_of_xen)
        return error;
    return pvh ? NO_XEN_KERNEL "it has no Xen notes; build it for Xen, or Linux with CONFIG_PVH=y"
               : NO_XEN_KERNEL
               "it has no Xen notes; build it for Xen, or Linux with CONFIG_XEN_PV=y";
}

static const char *check_notes(const struct elf *elf, const struct notes *notes)
{
    u64 base = notes->values[NOTE_VIRTUAL_BASE];

    if (notes->present & BIT(NOTE_PVH_ENTRY) && !(notes->present & BIT(NOTE_ENTRY)))
        return "the kernel starts only as PVH; set type = \"pvh\", or build Linux with CONFIG_XEN_PV=y";
    if (!elf->wide)
        return "this is a 32-bit PV kernel; give a 64-bit one";
    if (base % (4 * MIB))
        return "the virtual base is not a multiple of 4 MiB; link the kernel at one";
    /* The addresses that are not canonical end where the hypervisor's begin. */
    if (base >= LOWER_HALF_END && base < RESERVED_END)
        return "the virtual base is not canonical, or is reserved for the hypervisor; "
               "link the kernel below 0x800000000000 or from 0xffff880000000000 up";
    return NULL;
}

/* A PVH kernel starts without paging, so none of the other notes concerns it. */
static const char *keep_pvh_entry(struct notes *notes)
{
    if (!(notes->present & BIT(NOTE_PVH_ENTRY)))
        return "the kernel has no Xen note for a PVH guest; build Linux with CONFIG_PVH=y";
    *notes = (struct notes){.present = BIT(NOTE_ENTRY),
                            .values[NOTE_ENTRY] = notes->values[NOTE_PVH_ENTRY]};
    return NULL;
}

static const char *add_segment(struct elf_kernel *kernel, const struct segment *header,
                               u64 paddr_offset)
{
    u64 address = header->physical_address - paddr_offset;

    if (header->file_size > header->size)
        return DAMAGED("a segment is larger in the file than in memory");
    if (!header->size)
        return NULL;
    if (header->physical_address < paddr_offset || !within(address, header->size, MAX_ADDRESS))
        return "a segment overflows guest memory; its physical address, less the offset in the "
               "Xen notes, must count from the guest's first page";
    if (kernel->segment_count == ELF_MAX_SEGMENTS)
        return "the kernel has more than 16 segments to load; link it with fewer";
    for (unsigned i = 0; i < kernel->segment_count; i++)
        if (overlap(address, header->size, kernel->segments[i].address, kernel->segments[i].size))
            return DAMAGED("two segments overlap");

    kernel->segments[kernel->segment_count++] = (struct elf_segment){
        .offset = header->file_size ? header->offset : 0,
        .file_size = header->file_size,
        .address = address,
        .size = header->size,
    };
    kernel->end = MAX(kernel->end, address + header->size);
    return NULL;
}

static bool is_loaded(const struct elf_kernel *kernel, u64 virtual_address, u64 size)
{
    u64 address = virtual_address - kernel->virtual_base;

    for (unsigned i = 0; i < kernel->segment_count; i++)
        if (within(address - kernel->segments[i].address, size, kernel->segments[i].size))
            return virtual_address >= kernel->virtual_base;
    return false;
}

static const char *take_addresses(struct elf_kernel *kernel, const struct notes *notes, u64 entry)
{
    u64 page = notes->values[NOTE_HYPERCALL_PAGE];

    kernel->virtual_base = notes->values[NOTE_VIRTUAL_BASE];
    kernel->entry = notes->present & BIT(NOTE_ENTRY) ? notes->values[NOTE_ENTRY] : entry;
    if (!is_loaded(kernel, kernel->entry, 1))
        return "the entry point lies in no segment; check the Xen notes against the linker script";
    if (!(notes->present & BIT(NOTE_HYPERCALL_PAGE)))
        return NULL;
    if (page % PAGE_SIZE || !is_loaded(kernel, page, PAGE_SIZE))
        return "the hypercall page is misplaced; make it a whole page of a segment";
    kernel->has_hypercall_page = true;
    kernel->hypercall_page = page - kernel->virtual_base;
    return NULL;
}

const char *elf_read(struct elf_kernel *kernel, const u8 *file, size_t size, bool pvh)
{
    struct elf elf;
    struct notes notes = {0};
    const char *error = read_header(&elf, file, size);

    *kernel = (struct elf_kernel){0};
    if (!error)
        error = find_notes(&elf, &notes, pvh);
    if (!error)
        error = pvh ? keep_pvh_entry(&notes) : check_notes(&elf, &notes);
    for (unsigned i = 0; !error && i < elf.segments.count; i++) {
        struct segment segment = segment_of(&elf, i);

        if (segment.type == SEGMENT_LOAD)
            error = add_segment(kernel, &segment, notes.values[NOTE_PADDR_OFFSET]);
    }
    return error ? error : take_addresses(kernel, &notes, elf.entry);
}
