#include "kernel/pv/access.h"
#include "mm/table.h"

static bool copy(void *to, const void *from, size_t size)
{
    size_t words = size / 8;
    bool faulted;

    __asm__ volatile(IF_SMAP("stac") MAY_FAULT("rep movsq; mov %4, %3; rep movsb") IF_SMAP("clac")
                     : "=@ccc"(faulted), "+D"(to), "+S"(from), "+&c"(words)
                     : "r"(size % 8)
                     : "memory");
    return !faulted;
}

bool pv_copy_in(void *to, u64 from, size_t size)
{
    return !is_reserved(from) && copy(to, (const void *)from, size);
}

bool pv_copy_out(u64 to, const void *from, size_t size)
{
    return !is_reserved(to) && copy((void *)to, from, size);
}

/* The user root is not the loaded one, so walk it. */
static unsigned fetch_user_code(struct pv_vcpu *pv, u8 *code)
{
    unsigned size = 0;

    domain_lock(pv->vcpu);
    while (size < CODE_BYTES) {
        u64 address = pv->registers.rip + size;
        const pte_t *entry = table_walk(pv_mmu(pv)->root[MODE_USER], address);
        if (!entry || !(*entry & PTE_PRESENT))
            break;

        unsigned step = MIN(CODE_BYTES - size, PAGE_SIZE - address % PAGE_SIZE);
        memcpy(code + size, (const u8 *)window_of(pte_mfn(*entry)) + address % PAGE_SIZE, step);
        size += step;
    }
    domain_unlock(pv->vcpu);
    return size;
}

unsigned guest_fetch_code(struct pv_vcpu *pv, u8 (*code)[CODE_BYTES])
{
    u64 rip = pv->registers.rip;
    unsigned to_page_end = PAGE_SIZE - rip % PAGE_SIZE;

    if (pv_in_user_mode(pv))
        return fetch_user_code(pv, *code);
    if (GUEST_READ(*code, rip))
        return CODE_BYTES;
    return to_page_end < CODE_BYTES && pv_copy_in(*code, rip, to_page_end) ? to_page_end : 0;
}

const struct instruction *guest_decode_anew(struct pv_vcpu *pv)
{
    u8 code[CODE_BYTES] = {0};

    if (!decode(&pv->decoded, code, guest_fetch_code(pv, &code)))
        pv->decoded.length = 0;
    memcpy(pv->last_code, code, sizeof(code));
    return pv->decoded.length ? &pv->decoded : NULL;
}
