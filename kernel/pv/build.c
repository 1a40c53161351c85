/* A PV guest's start of day: its first page tables, and what it is told. */
#include "kernel/domain/event.h"
#include "kernel/domain/grant.h"
#include "kernel/domain/load.h"
#include "kernel/lib/format.h"
#include "kernel/pv/pv.h"
#include "mm/frame.h"

static u64 address_of(const struct plan *plan, u64 page)
{
    return plan->kernel.virtual_base + page * PAGE_SIZE;
}

/* Word `index` of an array that starts at a page, and is contiguous only to the guest. */
static u64 *word_of(const struct domain *domain, u64 page, u64 index)
{
    return domain_memory(domain, page * PAGE_SIZE + index * sizeof(u64));
}

#define HYPERCALL_STUB_SIZE 32

/* A function for each hypercall, for kernels that do not use SYSCALL themselves. */
static void load_hypercall_page(const struct domain *domain, u64 address)
{
    /* push rcx; push r11; mov eax, N; syscall; pop r11; pop rcx; ret */
    u8 call[] = {0x51, 0x41, 0x53, 0xb8, 0, 0, 0, 0, 0x0f, 0x05, 0x41, 0x5b, 0x59, 0xc3};
    /* push rcx; push r11; push rax; mov eax, HC_IRET; syscall */
    static const u8 iret[] = {0x51, 0x41, 0x53, 0x50, 0xb8, HC_IRET, 0, 0, 0, 0x0f, 0x05};

    for (u64 number = 0; number < PAGE_SIZE / HYPERCALL_STUB_SIZE; number++) {
        call[4] = number;
        load_bytes(domain, address + HYPERCALL_STUB_SIZE * number, number == HC_IRET ? iret : call,
                   number == HC_IRET ? sizeof(iret) : sizeof(call));
    }
}

static void describe(struct domain *domain, const struct plan *plan)
{
    const struct start_layout *layout = &plan->layout;
    struct start_info *info = domain_memory(domain, layout->start_info * PAGE_SIZE);

    *info = (struct start_info){
        .magic = "xen-3.0-x86_64",
        .page_count = domain->pages,
        .shared_info = window_mfn(domain->shared_info) << PAGE_SHIFT,
        .console_mfn = domain_frame(domain, layout->console),
        .console_port = CONSOLE_PORT,
        .table_base = address_of(plan, layout->tables),
        .table_count = layout->table_count,
        .p2m = address_of(plan, layout->p2m),
        .ramdisk = domain->ramdisk.size ? address_of(plan, layout->ramdisk) : 0,
        .ramdisk_size = domain->ramdisk.size,
    };
    if (domain->io == IO_CLIENT) {
        info->store_mfn = domain_frame(domain, layout->store);
        info->store_port = STORE_PORT;
        grants_init(domain, info->store_mfn);
    }
    format(info->cmdline, sizeof(info->cmdline), "%s", domain->config->cmdline);
    for (u64 page = 0; page < domain->pages; page++) {
        *word_of(domain, layout->p2m, page) = domain_frame(domain, page);
        if (page % CHUNK_FRAMES == 0)
            hw_preempt_point();
    }
}

static mfn_t write_tables(const struct domain *domain, const struct plan *plan)
{
    const struct start_layout *layout = &plan->layout;
    u64 base = plan->kernel.virtual_base, l4 = layout->tables, l3 = l4 + 1, l2 = l4 + 2,
        l1 = l4 + 3;

    *word_of(domain, l4, table_index(base, 4)) = pte_make(domain_frame(domain, l3), PTE_TABLE);
    *word_of(domain, l3, table_index(base, 3)) = pte_make(domain_frame(domain, l2), PTE_TABLE);
    for (u64 i = 0; i < layout->mapped / TABLE_ENTRIES; i++)
        *word_of(domain, l2, table_index(base, 2) + i) =
            pte_make(domain_frame(domain, l1 + i), PTE_TABLE);
    for (u64 page = 0; page < layout->mapped; page++) {
        bool is_table = page - layout->tables < layout->table_count;
        *word_of(domain, l1, page) = pte_make(
            domain_frame(domain, page), PTE_PRESENT | PTE_ACCESSED | (is_table ? 0 : PTE_WRITE));
        if (page % TABLE_ENTRIES == 0)
            hw_preempt_point();
    }
    return domain_frame(domain, l4);
}

/* The first tables pass the same checks as any that the guest makes. */
static void prepare_first_vcpu(struct pv_vcpu *pv, const struct plan *plan, mfn_t root)
{
    if (frame_pin(pv_mmu(pv), root, FRAME_L4) || pv_set_kernel_root(pv, root))
        panic("the first page tables of %s are not valid", pv->vcpu->domain->name);

    pv_set_kernel_stack(pv, address_of(plan, plan->layout.stack + 1));
    pv->registers.rsi = address_of(plan, plan->layout.start_info);
    pv->registers.iret = (struct iret_words){plan->kernel.entry, GUEST_CS64, pv_clean_flags(0),
                                             pv->kernel_sp, GUEST_SS};
    pv->vcpu->initialised = true;
}

void pv_build(struct domain *domain, const struct options *options)
{
    pte_t *pattern = arena_page(&domain->arena); /* the root that its slots are built in */
    struct plan plan;

    (void)options; /* the domain's space has all that concern it */
    for_each_vcpu (vcpu, domain)
        pv_create(vcpu, pattern);
    load_hypervisor_slots(domain, pattern);
    load_images(domain, &plan);
    load_console(domain, plan.layout.console);
    if (plan.kernel.has_hypercall_page)
        load_hypercall_page(domain, plan.kernel.hypercall_page);
    describe(domain, &plan);
    prepare_first_vcpu(domain->vcpus[0].context, &plan, write_tables(domain, &plan));
}
