/* The steps that building a domain has, whatever its kind. */
#include "kernel/domain/load.h"
#include "kernel/trace.h"
#include "mm/frame.h"
#include "mm/map.h"

void load_bytes(const struct domain *domain, u64 address, const u8 *bytes, u64 size)
{
    for (u64 done = 0, step; done < size; done += step) {
        step = MIN(size - done, PAGE_SIZE - (address + done) % PAGE_SIZE);
        memcpy(domain_memory(domain, address + done), bytes + done, step);
        hw_preempt_point();
    }
}

void load_images(struct domain *domain, struct plan *plan)
{
    const u8 *file = hw_memory + domain->kernel.address;

    if (plan_make(plan, domain->config, file, domain->kernel.size, domain->ramdisk.size))
        panic("the kernel of %s passed its check at boot, and fails it now", domain->name);
    for (unsigned i = 0; i < plan->kernel.segment_count; i++) {
        const struct elf_segment *segment = &plan->kernel.segments[i];
        load_bytes(domain, segment->address, file + segment->offset, segment->file_size);
    }
    load_bytes(domain, plan->layout.ramdisk * PAGE_SIZE, hw_memory + domain->ramdisk.address,
               domain->ramdisk.size);
}

/* Its page has a use that lasts, as the shared page has. */
void load_console(struct domain *domain, u64 page)
{
    domain->console = domain_memory(domain, page * PAGE_SIZE);
    hw_frames[window_mfn(domain->console)].users = 1;
}

void load_hypervisor_slots(struct domain *domain, pte_t *root)
{
    map_entry_pages(root, &domain->arena, cpu_count);
    trace_map(domain->space.owner, root, &domain->arena);
    map_space(&domain->space, root, &domain->arena);
}
