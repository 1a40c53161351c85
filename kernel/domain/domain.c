/* The life of a domain: its memory is taken, given to its kind to build on, and given back. */
#include "kernel/domain/domain.h"
#include "kernel/clock.h"
#include "kernel/domain/event.h"
#include "kernel/domain/io.h"
#include "kernel/domain/kind.h"
#include "kernel/domain/vcpu.h"
#include "mm/audit.h"

#define IO_PAGES 28 /* for a grant table, or for the IOMMU's and the wide root */

struct domain *domains;
unsigned domain_count;

static u64 ram_chunks(const struct domain *domain)
{
    return ROUND_UP(domain->config->memory, CHUNK_SIZE) / CHUNK_SIZE;
}

/*
 * The window may need a page a GiB, and so may the list of chunks. One chunk holds 32 such pages,
 * with all stacks, entry pages and ports.
 */
u64 domain_chunks_needed(const struct domain *domain)
{
    u64 tables = ((frame_count << PAGE_SHIFT) + domain->config->memory) / GIB;

    if (domain->kind->table_pages)
        tables += domain->kind->table_pages(domain->config);
    if (domain->io != IO_NONE)
        tables += IO_PAGES;
    return ram_chunks(domain) + 1 + (tables + CHUNK_FRAMES - 32) / CHUNK_FRAMES;
}

static void give_frame(struct domain *domain, mfn_t mfn, u64 page)
{
    hw_frames[mfn] = (struct frame){.owner = domain->space.owner};
    ((u64 *)M2P_WRITABLE)[mfn] = page;
}

static void take_memory(struct domain *domain)
{
    domain->ram = arena_alloc(&domain->arena, ram_chunks(domain) * sizeof(chunk_t), 8);
    for (u64 i = 0; i < ram_chunks(domain); i++)
        domain->ram[i] = arena_take_chunk(&domain->arena);
    for (u64 page = 0; page < domain->pages; page++) {
        give_frame(domain, domain_frame(domain, page), page);
        if (page % CHUNK_FRAMES == 0)
            hw_preempt_point();
    }

    domain->shared_info = arena_page(&domain->arena);
    domain->shared_info->wall_version = FIRST_TIME_VERSION;
    domain->shared_info->wall_seconds = clock_epoch;
    domain->shared_info->wall_seconds_high = clock_epoch >> 32;
    give_frame(domain, window_mfn(domain->shared_info), M2P_INVALID);

    if (domain->io == IO_CLIENT) {
        domain->grants = arena_alloc(&domain->arena, GRANT_FRAMES * PAGE_SIZE, PAGE_SIZE);
        for (unsigned i = 0; i < GRANT_FRAMES; i++)
            give_frame(domain, window_mfn(domain->grants) + i, M2P_INVALID);
    }
}

/* The hypervisor or a device writes these at any time. A use that lasts keeps them from being
 * tables. */
static void for_each_lasting(struct domain *domain, void (*visit)(struct space *space, mfn_t mfn))
{
    visit(&domain->space, window_mfn(domain->shared_info));
    for (unsigned i = 0; domain->io == IO_CLIENT && i < GRANT_FRAMES; i++)
        visit(&domain->space, window_mfn(domain->grants) + i);
    for (u64 page = IO_OPEN_PAGE; domain->io == IO_SERVER && page < domain->pages; page++) {
        visit(&domain->space, domain_frame(domain, page));
        if (page % CHUNK_FRAMES == 0)
            hw_preempt_point();
    }
}

static void hold(struct space *space, mfn_t mfn)
{
    frame_owned(space, mfn)->users++;
}

static void count_hold(struct space *space, mfn_t mfn)
{
    audit_use(space, mfn, FRAME_DATA);
}

static void let_go(struct space *space, mfn_t mfn)
{
    frame_put(space, mfn);
}

void domain_create(struct domain *domain, const struct options *options)
{
    domain->space = (struct space){
        .owner = domain_id(domain),
        .isolation =
            isolation_choose(domain->config->xpti, &options->mm, features.pcid, features.invpcid),
        .flush_policy = options->mm.tlb_flush,
        .tlb_entries = features.tlb_entries,
        .mmu_count = domain->vcpu_count,
    };
    domain->pages = domain->config->memory / PAGE_SIZE;
    domain->ending = ENDING_NONE;
    domain->runstate_flag = domain->console_held_return = false;
    domain->console_fed = domain->console_unread = 0;
    take_memory(domain);
    for_each_lasting(domain, hold);
    for_each_vcpu (vcpu, domain)
        vcpu_reset(vcpu, domain);
    events_init(domain);
    domain->kind->build(domain, options);
    domain->exists = true;
    io_open(domain);
}

void domain_start(struct domain *domain)
{
    vcpu_bring_up(&domain->vcpus[0]);
}

void domain_set_paused(struct domain *domain, bool paused)
{
    domain->paused = paused;
    for_each_vcpu (vcpu, domain) {
        if (paused)
            vcpu_request(vcpu, REQUEST_PAUSE);
        else if (__atomic_fetch_and(&vcpu->requests, ~REQUEST_PAUSE, __ATOMIC_SEQ_CST) &
                 REQUEST_PAUSE)
            thread_wake(&vcpu->thread);
    }
}

bool domain_end(struct domain *domain, enum ending ending)
{
    if (!__sync_bool_compare_and_swap(&domain->ending, ENDING_NONE, ending))
        return false;
    for_each_vcpu (vcpu, domain)
        vcpu_request(vcpu, REQUEST_STOP);
    return true;
}

static void for_each_frame(struct domain *domain, void (*visit)(struct space *space, mfn_t mfn))
{
    for (chunk_t chunk = domain->arena.chunks; chunk; chunk = chunk_after(chunk)) {
        for (mfn_t mfn = chunk * CHUNK_FRAMES; mfn < (chunk + 1) * CHUNK_FRAMES; mfn++)
            visit(&domain->space, mfn);
        hw_preempt_point();
    }
}

static void unpin(struct space *space, mfn_t mfn)
{
    if (hw_frames[mfn].pinned)
        frame_unpin(space, mfn);
}

static void take_back(struct space *space, mfn_t mfn)
{
    if (hw_frames[mfn].users)
        panic("frame %lx of domain %u, of type %u, has %u users left", mfn, space->owner,
              hw_frames[mfn].type, hw_frames[mfn].users);
    hw_frames[mfn].owner = 0;
    ((u64 *)M2P_WRITABLE)[mfn] = M2P_INVALID;
}

/* The domain's part of the M2P is about to be wiped, so the audit can count there. */
static void audit(struct domain *domain)
{
    audit_uses = (u64 *)M2P_WRITABLE;
    for_each_frame(domain, audit_clear);
    audit_use(&domain->space, window_mfn(domain->console), FRAME_DATA);
    for_each_lasting(domain, count_hold);
    for_each_vcpu (vcpu, domain) {
        audit_use(&domain->space, window_mfn(vcpu->info), FRAME_DATA);
        if (domain->kind->audit)
            domain->kind->audit(vcpu);
    }
    for_each_frame(domain, audit_count);
    for_each_frame(domain, audit_compare);
}

/* Undoing every use, where zeroing the counts would do, proves each time that they were right. */
void domain_destroy(struct domain *domain)
{
    for_each_vcpu (vcpu, domain)
        thread_join(&vcpu->thread);
    io_close(domain);
    audit(domain);
    for_each_vcpu (vcpu, domain) {
        timer_stop(&vcpu->singleshot);
        timer_stop(&vcpu->periodic);
        timer_stop(&vcpu->apic_timer);
        frame_put(&domain->space, window_mfn(vcpu->info));
        if (domain->kind->release)
            domain->kind->release(vcpu);
    }
    frame_put(&domain->space, window_mfn(domain->console));
    for_each_lasting(domain, let_go);
    for_each_frame(domain, unpin);
    for_each_frame(domain, take_back);
    arena_free(&domain->arena);
    domain->exists = domain->preserved = false;
}
