/*
 * A guest chooses where its shared page and its grant table lie. Xen would map those frames there,
 * in place of what was there before. We never change a mapping that other vCPUs may have cached,
 * so we copy instead to the page that is at that address, and use that one from then on.
 */
#include "kernel/pvh/memory.h"
#include "kernel/domain/copy.h"
#include "kernel/domain/queries.h"
#include "kernel/pvh/backend.h"
#include "mm/frame.h"
#include "mm/map.h"

#define NESTED_PAGES      BIT(48 - PAGE_SHIFT) /* that four levels of tables can map */
#define TABLES_BELOW_ROOT 3

/*
 * Beyond the RAM, a page is made when first asked for. No TLB holds an entry that is not present,
 * so that needs no flush. NULL once the spare pages may not suffice.
 */
static void *page_at(struct domain *domain, struct pvh_machine *machine, u64 page)
{
    struct arena *spare = &machine->spare;

    if (page < domain->pages)
        return domain_memory(domain, page * PAGE_SIZE);
    if (spare->end - spare->next <= TABLES_BELOW_ROOT * PAGE_SIZE)
        return NULL;

    pte_t *entry = map_entry(machine->nested_root, spare, page * PAGE_SIZE, 1);
    if (!*entry)
        WRITE_ONCE(*entry, pte_make(window_mfn(arena_page(spare)), pvh_nested_flags()));
    if (!frame_owned(&domain->space, pte_mfn(*entry))) /* its record is of a former owner */
        hw_frames[pte_mfn(*entry)] = (struct frame){.owner = domain->space.owner};
    return window_of(pte_mfn(*entry));
}

static void move_shared_info(struct domain *domain, struct shared_info *new)
{
    struct shared_info *old = domain->shared_info;
    u32 users = 1; /* the domain's use, and then one for each vcpu_info in the page */

    domain->shared_info = memmove(new, old, sizeof(*new));
    for_each_vcpu (vcpu, domain) {
        users += !vcpu->info_moved;
        vcpu->info = vcpu->info_moved ? vcpu->info : &new->vcpus[vcpu->id];
    }
    hw_frames[window_mfn(old)].users -= users;
    hw_frames[window_mfn(new)].users += users;
}

static void move_grants(struct grant_entry **frame, void *place)
{
    if (place != *frame)
        __atomic_store_n(frame, memcpy(place, *frame, PAGE_SIZE), __ATOMIC_RELEASE);
}

/* Needs the domain's lock. */
static long place(struct pvh_vcpu *pvh, struct place_request request)
{
    struct domain *domain = pvh->vcpu->domain;
    bool is_shared_info = request.what == PLACE_SHARED_INFO && !request.index;
    bool is_grants =
        request.what == PLACE_GRANTS && request.index < GRANT_FRAMES && domain->io == IO_CLIENT;
    bool in_last_chunk =
        request.page >= domain->pages && request.page < ROUND_UP(domain->pages, CHUNK_FRAMES);

    if (!(is_shared_info || is_grants) || in_last_chunk || request.page >= NESTED_PAGES)
        return -E_INVAL;
    if (is_shared_info && READ_ONCE(domain->live_vcpus) > 1) /* others may be using the old one */
        return -E_BUSY;

    void *page = page_at(domain, pvh->machine, request.page);
    if (!page)
        return -E_NOSPC;
    if (is_shared_info)
        move_shared_info(domain, page);
    else
        move_grants(&domain->grant_frames[request.index], page);
    return 0;
}

static long read_and_place(struct pvh_vcpu *pvh, u64 argument, bool wide)
{
    struct place_request request;
    struct place_request_32 narrow;

    if (!(wide ? COPY_IN(pvh->vcpu, request, argument) : COPY_IN(pvh->vcpu, narrow, argument)))
        return -E_FAULT;
    if (!wide)
        request =
            (struct place_request){.what = narrow.what, .index = narrow.index, .page = narrow.page};
    domain_lock(pvh->vcpu);
    long result = place(pvh, request);
    domain_unlock(pvh->vcpu);
    return result;
}

static long give_map(struct pvh_vcpu *pvh, u64 argument, bool wide)
{
    struct map_request request;
    struct map_request_32 narrow;

    if (!(wide ? COPY_IN(pvh->vcpu, request, argument) : COPY_IN(pvh->vcpu, narrow, argument)))
        return -E_FAULT;
    if (!wide)
        request = (struct map_request){narrow.count, narrow.ranges};
    return query_give_map(pvh->vcpu, argument, request, pvh->machine->ranges,
                          pvh->machine->range_count);
}

long pvh_memory_op(struct pvh_vcpu *pvh, u32 command, u64 argument, bool wide)
{
    if (command == MEMORY_PLACE)
        return read_and_place(pvh, argument, wide);
    if (command == MEMORY_MAP)
        return give_map(pvh, argument, wide);
    return query_memory(pvh->vcpu, command, argument);
}
