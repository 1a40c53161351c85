/* No table is read past its own length, and the wiring is the MADT's or that of a usual PC. */
#define _GNU_SOURCE
#include "boot/acpi.h"
#include "test/fuzz/fuzz.h"

#include <stdlib.h>

#define HEADER_SIZE 36
#define XSDT_AT     24 /* in the root pointer */

/* In a block as long as the table says it is, though never too short to say so. */
static u8 *make_table(const void *bytes, u32 size, const void *signature)
{
    u8 *table = calloc(MAX(size, 8), 1);

    memcpy(table, bytes, size);
    memcpy(table, signature, 4);
    memcpy(table + 4, &size, sizeof(size));
    return table;
}

static void check_wiring(const struct wiring *wiring, const u8 *madt, size_t size)
{
    const u8 line = UART_LINE;
    u8 override[5] = {line};

    ASSERT(wiring->count >= 1 && wiring->count <= MAX_IO_APICS);
    for (const struct io_apic *chip = wiring->io_apics; chip < wiring->io_apics + wiring->count;
         chip++) {
        bool usual = wiring->count == 1 && chip->address == 0xfec00000 && !chip->first_input;

        ASSERT(chip->address && (usual || memmem(madt, size, chip, sizeof(*chip))));
    }
    memcpy(override + 1, &wiring->serial_input, sizeof(wiring->serial_input));
    ASSERT((wiring->serial_input == line && !wiring->serial_active_low) ||
           memmem(madt, size, override, sizeof(override)));
}

/* The root pointer's revision, the XSDT's length, then the MADT. Addresses have to be true. */
int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
    struct input input = {data, size};
    u8 root[HEADER_SIZE] = {[15] = take(&input, 1)}, listing[HEADER_SIZE + 3 * sizeof(u64)] = {0};
    u32 listed = take(&input, 1) % (sizeof(listing) + 1);
    u8 *tables[] = {NULL, make_table(input.next, input.left, "FACP"),
                    make_table(input.next, input.left, "APIC")};
    struct wiring wiring;

    memcpy(listing + HEADER_SIZE, tables, sizeof(tables));
    u8 *xsdt = make_table(listing, listed, "XSDT");
    memcpy(root + XSDT_AT, &xsdt, sizeof(u64));
    acpi_read_wiring(&wiring, root);
    check_wiring(&wiring, tables[2], root[15] >= 2 && listed == sizeof(listing) ? input.left : 0);
    free(xsdt);
    free(tables[1]);
    free(tables[2]);
    return 0;
}
