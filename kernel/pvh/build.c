/* A PVH guest's start of day: its nested page tables, and what it is told. */
#include "kernel/pvh/build.h"
#include "kernel/domain/grant.h"
#include "kernel/domain/load.h"
#include "kernel/lib/format.h"
#include "kernel/pvh/acpi_tables.h"
#include "kernel/pvh/backend.h"
#include "kernel/pvh/context.h"
#include "kernel/pvh/start.h"
#include "mm/defences.h"
#include "mm/map.h"

/* From 6.16 on, Linux reads this page on any Zen. It finds all ones there, as of no device. */
#define AMD_CHIPSET 0xfed80000UL

#define USUAL_PLE_GAP 128 /* KVM's */

/* For what a guest places beyond its RAM: tables, the shared page, and then a grant table. */
#define SPARE_PAGES        8
#define CLIENT_SPARE_PAGES (14 + GRANT_FRAMES)

#define START_INFO_VERSION 1 /* the first with a memory map */

static const struct pvh_interface *const interfaces[] = {
    [INTERFACE_XEN] = &pvh_xen,
    [INTERFACE_KVM] = &pvh_kvm,
};

struct boot_page {
    struct pvh_start_info info;
    struct pvh_module ramdisk;
    struct pvh_range ranges[MOST_RANGES];
    char cmdline[CMDLINE_SIZE];
    u8 acpi[ACPI_TABLES_SIZE] ALIGNED(ACPI_TABLES_ALIGNMENT);
};

static u64 spare_pages(const struct guest_config *config)
{
    return config->io == IO_CLIENT ? CLIENT_SPARE_PAGES : SPARE_PAGES;
}

u64 pvh_table_pages(const struct guest_config *config)
{
    u64 l1_tables =
        defences.small_nested_pages ? ROUND_UP(config->memory, CHUNK_SIZE) / CHUNK_SIZE : 0;

    return l1_tables + config->memory / GIB + spare_pages(config);
}

/* An entry that is present never changes, so nothing need ever be shot down. */
static pte_t *make_nested_tables(struct domain *domain)
{
    u64 flags = pvh_nested_flags();
    pte_t *root = arena_page(&domain->arena);

    /* On some CPUs pages must be small: code in pages of two sizes stops them (iTLB multihit). */
    u64 step = defences.small_nested_pages ? PAGE_SIZE : CHUNK_SIZE;

    for (u64 page = 0; page < domain->pages; page += CHUNK_FRAMES) {
        u64 machine = domain_frame(domain, page) * PAGE_SIZE;

        for (u64 at = 0; at < CHUNK_SIZE; at += step)
            map_range(root, &domain->arena, page * PAGE_SIZE + at, machine + at, step, flags);
        hw_preempt_point();
    }
    if (domain->pages * PAGE_SIZE <= ROUND_DOWN(AMD_CHIPSET, CHUNK_SIZE)) {
        u8 *nothing = memset(arena_page(&domain->arena), UINT8_MAX, PAGE_SIZE);
        map_range(root, &domain->arena, AMD_CHIPSET, nothing - hw_memory, PAGE_SIZE, flags);
    }
    return root;
}

/*
 * Small kernels take all memory above themselves for one piece, as it is on Xen, and start with
 * only the first GiB mapped. So the boot page and the rings go to the end of that, less one page.
 */
static void move_reserved_pages(const struct domain *domain, struct start_layout *layout)
{
    u64 distance = MIN(domain->pages, GIB / PAGE_SIZE) - 2 - layout->console;

    layout->start_info += distance;
    layout->store += distance;
    layout->console += distance;
}

/* The rest of the last chunk is mapped too, so the guest must not take it for a hole. */
static void make_memory_map(const struct domain *domain, struct pvh_machine *machine,
                            const struct start_layout *layout)
{
    const u64 edges[MOST_RANGES + 1] = {0, layout->start_info, layout->console + 1, domain->pages,
                                        ROUND_UP(domain->pages, CHUNK_FRAMES)};

    for (unsigned i = 0; i < MOST_RANGES && edges[i] < edges[i + 1]; i++)
        machine->ranges[machine->range_count++] = (struct e820_range){
            .address = edges[i] * PAGE_SIZE,
            .size = (edges[i + 1] - edges[i]) * PAGE_SIZE,
            .type = i % 2 ? RANGE_RESERVED : RANGE_RAM,
        };
}

static void write_boot_page(const struct domain *domain, const struct pvh_machine *machine,
                            const struct start_layout *layout)
{
    u64 start = layout->start_info * PAGE_SIZE;
    struct boot_page *page = domain_memory(domain, start);

    page->info = (struct pvh_start_info){
        .magic = PVH_MAGIC,
        .version = START_INFO_VERSION,
        .module_count = domain->ramdisk.size != 0,
        .modules = start + offsetof(struct boot_page, ramdisk),
        .cmdline = start + offsetof(struct boot_page, cmdline),
        .rsdp = start + offsetof(struct boot_page, acpi),
        .ranges = start + offsetof(struct boot_page, ranges),
        .range_count = machine->range_count,
    };
    page->ramdisk.address = layout->ramdisk * PAGE_SIZE;
    page->ramdisk.size = domain->ramdisk.size;
    for (unsigned i = 0; i < machine->range_count; i++) {
        struct e820_range range = machine->ranges[i];

        page->ranges[i] = (struct pvh_range){range.address, range.size, .type = range.type};
    }
    format(page->cmdline, sizeof(page->cmdline), "%s", domain->config->cmdline);
    pvh_write_acpi(domain, machine->interface, page->info.rsdp);
}

/* Without a filter every PAUSE would exit, which costs far more than a yield can gain. */
static unsigned choose_ple_gap(const struct domain *domain, const struct options *options)
{
    if (domain->vcpu_count == 1)
        return 0;
    if (options->ple_gap == NUMBER_AUTO)
        return pvh_backend->filters_pauses() ? USUAL_PLE_GAP : 0;
    return options->ple_gap;
}

static struct arena set_aside(struct domain *domain, u64 size)
{
    u64 start = (u8 *)arena_alloc(&domain->arena, size, PAGE_SIZE) - hw_memory;

    return (struct arena){.next = start, .end = start + size};
}

void pvh_build(struct domain *domain, const struct options *options)
{
    struct pvh_machine *machine =
        arena_alloc(&domain->arena, sizeof(*machine), _Alignof(struct pvh_machine));
    pte_t *root = arena_page(&domain->arena); /* the hypervisor's, between exit and entry */
    struct plan plan;

    machine->interface = interfaces[domain->config->interface];
    load_images(domain, &plan);
    move_reserved_pages(domain, &plan.layout);
    load_console(domain, plan.layout.console);
    make_memory_map(domain, machine, &plan.layout);
    write_boot_page(domain, machine, &plan.layout);
    pvh_write_reset_vector(domain, &plan.kernel);
    machine->nested_root = make_nested_tables(domain);
    machine->console_page = plan.layout.console;
    machine->store_page = plan.layout.store;
    machine->spare = set_aside(domain, spare_pages(domain->config) * PAGE_SIZE);
    if (domain->io == IO_CLIENT)
        grants_init(domain, machine->store_page);
    machine->ple_gap = choose_ple_gap(domain, options);
    machine->ple_window = options->ple_window;
    for_each_vcpu (vcpu, domain)
        pvh_create(vcpu, machine, window_mfn(root));

    /* The guest never runs on this root, so there is no copy to hide anything in. */
    domain->space.isolation.restricted = false;
    load_hypervisor_slots(domain, root);

    struct pvh_vcpu *first = domain->vcpus[0].context;
    first->registers.rip = plan.kernel.entry;
    first->registers.rbx = plan.layout.start_info * PAGE_SIZE;
    pvh_start_flat(first);
    first->vcpu->initialised = true;
}
