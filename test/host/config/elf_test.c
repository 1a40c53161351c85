/* Files are built with the C library's ELF definitions, which checks ours. */
#include "kernel/abi/xen.h"
#include "kernel/config/elf.h"
#include "test/host/support.h"

#include <elf.h>
#include <stdlib.h>

#define BASE 0xffffffff80000000UL

enum { TEXT, DATA, NOTES, SPARE };
enum { ENTRY, VIRTUAL_BASE, PADDR_OFFSET, HYPERCALL_PAGE };

struct PACKED note {
    Elf64_Nhdr header;
    char name[4];
    u64 value;
};

static struct image {
    Elf64_Ehdr header;
    Elf64_Phdr segments[ELF_MAX_SEGMENTS + 2];
    struct note notes[4];
    u8 text[64];
} image;
static struct elf_kernel kernel;

static Elf64_Phdr load(u64 address, u64 file_size, u64 size)
{
    return (Elf64_Phdr){.p_type = PT_LOAD,
                        .p_offset = offsetof(struct image, text),
                        .p_paddr = address,
                        .p_filesz = file_size,
                        .p_memsz = size};
}

static struct note note(u32 type, u64 value)
{
    return (struct note){{4, 8, type}, "Xen", value};
}

static void build(void)
{
    image = (struct image){
        .header = {.e_ident = {ELFMAG0, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                   .e_type = ET_EXEC,
                   .e_machine = EM_X86_64,
                   .e_entry = BASE + 16 * MIB,
                   .e_phoff = offsetof(struct image, segments),
                   .e_phentsize = sizeof(Elf64_Phdr),
                   .e_phnum = COUNT_OF(image.segments)},
        .segments = {[TEXT] = load(17 * MIB, sizeof(image.text), 2 * PAGE_SIZE),
                     [DATA] = load(17 * MIB + 2 * PAGE_SIZE, 0, 100),
                     [NOTES] = {.p_type = PT_NOTE,
                                .p_offset = offsetof(struct image, notes),
                                .p_filesz = sizeof(image.notes)}},
        .notes = {note(NOTE_ENTRY, BASE + 16 * MIB + 8), note(NOTE_VIRTUAL_BASE, BASE),
                  note(NOTE_PADDR_OFFSET, MIB),
                  note(NOTE_HYPERCALL_PAGE, BASE + 16 * MIB + PAGE_SIZE)},
    };
}

/* From an unaligned copy that ends where its allocation does, for the sanitizers. */
static const char *read_image(size_t size)
{
    u8 *copy = malloc(size + 1);
    const char *error = elf_read(&kernel, memcpy(copy + 1, &image, size), size, false);

    free(copy);
    return error;
}

static void assert_refused(const char *cause)
{
    const char *error = read_image(sizeof(image));

    ck_assert_msg(error, "accepted, though: %s", cause);
    assert_contains(error, cause);
    build();
}
#define REFUSED(change, cause) ((change), assert_refused(cause))

START_TEST(good_kernel)
{
    ck_assert_pstr_eq(read_image(sizeof(image)), NULL);
    ck_assert_uint_eq(kernel.entry, BASE + 16 * MIB + 8);
    ck_assert_uint_eq(kernel.virtual_base, BASE);
    ck_assert(kernel.has_hypercall_page);
    ck_assert_uint_eq(kernel.hypercall_page, 16 * MIB + PAGE_SIZE);
    ck_assert_uint_eq(kernel.end, 16 * MIB + 2 * PAGE_SIZE + 100);
    ck_assert_uint_eq(kernel.segment_count, 2);

    struct elf_segment text = {offsetof(struct image, text), 64, 16 * MIB, 2 * PAGE_SIZE};
    ck_assert_mem_eq(&kernel.segments[0], &text, sizeof(text));
}
END_TEST

START_TEST(optional_notes)
{
    image.notes[ENTRY].name[0] = 'Y';
    image.notes[HYPERCALL_PAGE].header.n_type = 1000;
    ck_assert_pstr_eq(read_image(sizeof(image)), NULL);
    ck_assert_uint_eq(kernel.entry, image.header.e_entry);
    ck_assert(!kernel.has_hypercall_page);
}
END_TEST

START_TEST(as_pvh)
{
    const u8 *file = (const u8 *)&image;

    assert_contains(elf_read(&kernel, file, sizeof(image), true), "CONFIG_PVH");
    image.notes[ENTRY] = note(NOTE_PVH_ENTRY, 16 * MIB + 8);
    assert_contains(elf_read(&kernel, file, sizeof(image), true), "entry point");
    image.notes[ENTRY].value += MIB;
    ck_assert_pstr_eq(elf_read(&kernel, file, sizeof(image), true), NULL);
    ck_assert_uint_eq(kernel.entry, 17 * MIB + 8);
    ck_assert_uint_eq(kernel.virtual_base, 0);
    ck_assert(!kernel.has_hypercall_page);
}
END_TEST

START_TEST(notes_in_a_section_count_only_without_any_in_a_segment)
{
    static struct {
        struct image image;
        Elf64_Shdr sections[2];
    } file;
    const u8 *bytes = (const u8 *)&file;

    file.image = image;
    file.image.header.e_shoff = sizeof(image);
    file.image.header.e_shentsize = sizeof(Elf64_Shdr);
    file.image.header.e_shnum = COUNT_OF(file.sections);
    file.sections[1] = (Elf64_Shdr){.sh_type = SHT_NOTE, .sh_offset = -8UL, .sh_size = 16};
    ck_assert_pstr_eq(elf_read(&kernel, bytes, sizeof(file), false), NULL);

    file.image.segments[NOTES].p_offset = 0; /* as some linkers leave it */
    assert_contains(elf_read(&kernel, bytes, sizeof(file), false), "truncated");
    file.sections[1].sh_offset = offsetof(struct image, notes);
    file.sections[1].sh_size = sizeof(image.notes);
    ck_assert_pstr_eq(elf_read(&kernel, bytes, sizeof(file), false), NULL);
    ck_assert(kernel.has_hypercall_page);
    assert_contains(elf_read(&kernel, bytes, sizeof(file) - 1, false), "truncated");
    file.image.header.e_shentsize--;
    assert_contains(elf_read(&kernel, bytes, sizeof(file), false), "malformed");
}
END_TEST

START_TEST(a_32_bit_file_starts_only_as_pvh)
{
    struct narrow {
        Elf32_Ehdr header;
        Elf32_Phdr segment;
        Elf32_Shdr section;
        struct note note;
    } file = {
        {{ELFMAG0, 'E', 'L', 'F', ELFCLASS32, ELFDATA2LSB, EV_CURRENT},
         ET_EXEC,
         EM_386,
         .e_phoff = offsetof(struct narrow, segment),
         .e_shoff = offsetof(struct narrow, section),
         .e_phentsize = sizeof(Elf32_Phdr),
         .e_phnum = 1,
         .e_shentsize = sizeof(Elf32_Shdr),
         .e_shnum = 1},
        {PT_LOAD, .p_offset = 4, .p_vaddr = 5 * MIB, .p_paddr = MIB, .p_filesz = 8, .p_memsz = 100},
        {.sh_type = SHT_NOTE,
         .sh_offset = offsetof(struct narrow, note),
         .sh_size = sizeof(struct note)},
        note(NOTE_PVH_ENTRY, MIB + 2),
    };
    static const struct elf_segment loaded = {4, 8, MIB, 100};

    ck_assert_pstr_eq(elf_read(&kernel, (const u8 *)&file, sizeof(file), true), NULL);
    ck_assert(kernel.entry == MIB + 2 && kernel.segment_count == 1);
    ck_assert_mem_eq(&kernel.segments[0], &loaded, sizeof(loaded));
    file.note.header.n_type = NOTE_ENTRY;
    assert_contains(elf_read(&kernel, (const u8 *)&file, sizeof(file), false), "32-bit PV");
}
END_TEST

START_TEST(wrong_kinds)
{
    REFUSED(image.header.e_ident[0] = 'M', "not an ELF");
    REFUSED(memcpy((u8 *)memset(&image, 0, sizeof(image)) + 0x202, "HdrS", 4), "bzImage");
    REFUSED(image.header.e_ident[EI_CLASS] = ELFCLASSNUM, "neither 32 nor 64");
    REFUSED(image.header.e_machine = EM_386, "another architecture");
    REFUSED(image.header.e_machine = EM_AARCH64, "another architecture");
    REFUSED(image.header.e_type = ET_REL, "not an executable");
    REFUSED(image.segments[NOTES].p_type = PT_NULL, "CONFIG_XEN_PV");
    REFUSED(image.notes[ENTRY].header.n_type = NOTE_PVH_ENTRY, "only as PVH");
}
END_TEST

START_TEST(bad_segments)
{
    REFUSED(image.header.e_phentsize = 32, "malformed");
    REFUSED(image.header.e_phoff = -8UL, "truncated");
    REFUSED(image.segments[TEXT].p_offset = -8UL, "truncated");
    REFUSED(image.segments[TEXT].p_memsz = 8, "larger in the file");
    REFUSED(image.segments[DATA].p_memsz = -MIB, "overflows");
    REFUSED(image.segments[DATA].p_paddr = 0, "overflows");
    REFUSED(image.segments[DATA].p_paddr--, "segments overlap");
    for (unsigned i = SPARE; i < COUNT_OF(image.segments); i++)
        image.segments[i] = load((32 + i) * MIB, 0, 1);
    assert_refused("more than 16");
}
END_TEST

START_TEST(bad_notes)
{
    REFUSED(image.notes[ENTRY].header.n_namesz = UINT32_MAX, "note overflows");
    REFUSED(image.notes[HYPERCALL_PAGE].header.n_descsz = 9, "note overflows");
    REFUSED(image.notes[ENTRY].header.n_descsz = 16, "4 or 8");
    REFUSED(image.segments[SPARE] = image.segments[NOTES], "notes overlap");
    REFUSED(image.notes[HYPERCALL_PAGE].header.n_type = NOTE_ENTRY, "contradict");
    REFUSED(image.notes[ENTRY].value = BASE + 16 * MIB - 1, "entry point");
    REFUSED(image.notes[ENTRY].value = BASE + 16 * MIB + 2 * PAGE_SIZE + 100, "entry point");
    REFUSED(image.notes[VIRTUAL_BASE].value += 2 * MIB, "4 MiB");
    REFUSED(image.notes[VIRTUAL_BASE].value = BIT(47), "canonical");
    REFUSED(image.notes[VIRTUAL_BASE].value = RESERVED_END - 4 * MIB, "reserved");
    REFUSED(image.notes[HYPERCALL_PAGE].value -= 8, "hypercall page");
    REFUSED(image.notes[HYPERCALL_PAGE].value += PAGE_SIZE, "hypercall page");
}
END_TEST

START_TEST(notes_are_limited)
{
    static struct {
        struct image image;
        Elf64_Nhdr empty[1024 - COUNT_OF(image.notes) + 1];
    } file;

    file.image = image;
    file.image.segments[SPARE] =
        (Elf64_Phdr){.p_type = PT_NOTE, .p_offset = sizeof(image), .p_filesz = sizeof(file.empty)};
    assert_contains(elf_read(&kernel, (const u8 *)&file, sizeof(file), false),
                    "more than 1024 notes");
    file.image.segments[SPARE].p_filesz -= sizeof(Elf64_Nhdr);
    ck_assert_pstr_eq(elf_read(&kernel, (const u8 *)&file, sizeof(file), false), NULL);
}
END_TEST

START_TEST(every_truncation)
{
    for (size_t size = SELFMAG; size < sizeof(image); size++)
        ck_assert_pstr_eq(read_image(size), "the file is truncated; copy or build it again");
    for (size_t size = 0; size < SELFMAG; size++)
        ck_assert_ptr_nonnull(read_image(size));
}
END_TEST

START_TEST(whatever_passes_is_safe_to_load)
{
    for (size_t bit = 0; bit < 8 * sizeof(image); bit++) {
        build();
        ((u8 *)&image)[bit / 8] ^= BIT(bit % 8);
        if (read_image(sizeof(image)))
            continue;
        ck_assert_uint_lt(kernel.entry - kernel.virtual_base, kernel.end);
        for (unsigned i = 0; i < kernel.segment_count; i++) {
            struct elf_segment s = kernel.segments[i];
            ck_assert(s.offset <= sizeof(image) && s.file_size <= sizeof(image) - s.offset);
            ck_assert(s.file_size <= s.size && s.address < kernel.end);
            ck_assert(s.size <= kernel.end - s.address);
        }
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, build, NULL);
    tcase_add_test(tests, good_kernel);
    tcase_add_test(tests, optional_notes);
    tcase_add_test(tests, as_pvh);
    tcase_add_test(tests, notes_in_a_section_count_only_without_any_in_a_segment);
    tcase_add_test(tests, a_32_bit_file_starts_only_as_pvh);
    tcase_add_test(tests, wrong_kinds);
    tcase_add_test(tests, bad_segments);
    tcase_add_test(tests, bad_notes);
    tcase_add_test(tests, notes_are_limited);
    tcase_add_test(tests, every_truncation);
    tcase_add_test(tests, whatever_passes_is_safe_to_load);
}
