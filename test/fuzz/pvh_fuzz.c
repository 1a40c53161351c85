/*
 * A PVH guest writes any page tables, changes its paging mode, writes CR4 and causes any exit.
 * Its pointers lead where a second walker says, CR4 and EFER keep their rules, each instruction
 * either completes or faults, and nothing panics or touches memory outside the domain.
 */
#include "kernel/abi/kvm.h"
#include "kernel/pvh/access.h"
#include "kernel/pvh/cr4.h"
#include "test/fuzz/fuzz.h"
#include "test/host/pvh/machine.h"

#define NOWHERE UINT64_MAX

/* A paging mode as data, from the tables of Intel SDM volume 3, chapter 4. */
struct paging {
    unsigned entry_size, index_bits, top_shift;
    u64 root_mask;
};

static const struct paging paging_32_bit = {4, 10, 22, 0xfffff000};
static const struct paging paging_pae = {8, 9, 30, 0xffffffe0};
static const struct paging paging_long = {8, 9, 39, PTE_ADDRESS};

static bool may_be_large(const struct paging *paging, unsigned shift)
{
    if (paging == &paging_32_bit)
        return pvh->cr4 & CR4_PSE;
    return paging == &paging_long || shift != paging->top_shift;
}

static u64 walk(const struct paging *paging, u64 address, bool write)
{
    u64 table = pvh->cr3 & paging->root_mask;

    for (unsigned shift = paging->top_shift;; shift -= paging->index_bits) {
        u64 index = (address >> shift) % BIT(paging->index_bits), entry = 0;

        if (table >= GUEST_SIZE)
            return NOWHERE;
        memcpy(&entry, ram + table + index * paging->entry_size, paging->entry_size);
        bool has_rights = paging != &paging_pae || shift != paging->top_shift;
        if (!(entry & PTE_PRESENT) || (write && has_rights && !(entry & PTE_WRITE)))
            return NOWHERE;
        table = entry & PTE_ADDRESS;
        if (shift == PAGE_SHIFT || ((entry & PTE_LARGE) && may_be_large(paging, shift)))
            return table >> shift << shift | address % BIT(shift);
    }
}

/* The physical address, which may lie outside the domain. */
static u64 translate(u64 address, bool write)
{
    if (pvh->efer & EFER_LMA)
        return is_canonical(address) ? walk(&paging_long, address, write) : NOWHERE;
    if (!(pvh->cr0 & CR0_PG))
        return (u32)address;
    return walk(pvh->cr4 & CR4_PAE ? &paging_pae : &paging_32_bit, (u32)address, write);
}

/* Mostly an address in or near the domain, since few others lead anywhere. */
static u64 take_address(struct input *input)
{
    u8 choice = take(input, 1);

    return choice < 0xc0 ? choice % (2 * GUEST_PAGES) * PAGE_SIZE + take(input, 2) % PAGE_SIZE
                         : take(input, 8);
}

static void write_entry(struct input *input)
{
    u8 *table = ram + take(input, 1) % GUEST_PAGES * PAGE_SIZE;
    u64 index = take(input, 2) % TABLE_ENTRIES;

    ((pte_t *)table)[index] = take_address(input);
}

static void set_mode(struct input *input)
{
    u8 bits = take(input, 1);
    bool long_mode = (bits & 3) == 3;

    pvh->cr0 = CR0_PE | (bits & 3 ? CR0_PG : 0);
    pvh->cr4 = (bits & 2 ? CR4_PAE : 0) | (bits & 4 ? CR4_PSE : 0) | (bits & 8 ? CR4_OSXSAVE : 0);
    pvh->efer = long_mode ? EFER_LME | EFER_LMA : 0;
    pvh->vcpu->thread.mmu.mode = bits & 16 ? MODE_USER : MODE_KERNEL;
    pvh->registers.rflags = bits & 32 ? FLAG_IF : 0;
    pvh->cr3 = take_address(input);
}

static void set_register(struct input *input)
{
    u64 *place = register_numbered(&pvh->registers, take(input, 1) % 16);

    *place = take_address(input);
}

static void fetch(struct input *input)
{
    u64 address = take_address(input), physical = translate(address, false);
    u8 byte;

    ASSERT(pvh_fetch(pvh, address, &byte) == (physical < GUEST_SIZE));
    ASSERT(physical >= GUEST_SIZE || byte == ram[physical]);
}

static void copy_in(struct input *input)
{
    u64 address = take_address(input), size = 1 + take(input, 1) % 32;
    u8 bytes[32];
    bool copied = pvh_copy_in(bytes, address, size), mapped = true;

    for (u64 i = 0; mapped && i < size; i++) {
        u64 physical = translate(address + i, false);

        mapped = physical < GUEST_SIZE;
        ASSERT(!mapped || bytes[i] == ram[physical]);
    }
    ASSERT(copied == mapped);
}

/* Only one byte, since a longer copy could change its own tables on the way. */
static void copy_out(struct input *input)
{
    u64 address = take_address(input), physical = translate(address, true);
    bool mapped = physical < GUEST_SIZE;
    u8 byte = take(input, 1);

    ASSERT(pvh_copy_out(address, &byte, 1) == mapped);
    ASSERT(!mapped || ram[physical] == byte);
}

/* The bytes are whatever the guest has left there, as if it had changed them since the exit. */
static void move_to_cr4(struct input *input)
{
    const u64 never = CR4_LA57 | CR4_PKE | ~(BIT(23) - 1);
    bool long_mode = pvh->efer & EFER_LMA, from_a_register = false;
    u64 value;
    unsigned length = pvh_read_move(pvh, take_address(input), long_mode, &value);

    if (!length)
        return;
    for (unsigned number = 0; number < 16; number++) {
        u64 held = *register_numbered(&pvh->registers, number);

        from_a_register |= value == (long_mode ? held : (u32)held);
    }
    ASSERT(length >= 3 && length <= 15 && from_a_register);
    if (!pvh_cr4_allows(pvh, value))
        return;
    ASSERT(!(value & never));
    ASSERT(long_mode ? value & CR4_PAE : !(value & CR4_PCIDE));
    pvh->cr4 = value;
}

static void check_exit(struct exit exit)
{
    u64 rip = pvh->registers.rip, lma = pvh->efer & EFER_LMA;
    bool completed = guest_exit(exit);

    ASSERT(pvh->registers.rip == rip + (completed && exit.cause >= CAUSE_SKIP ? exit.length : 0));
    ASSERT((pvh->efer & ~(EFER_SCE | EFER_LME | EFER_NXE)) == lma);
    ASSERT(!lma || (pvh->efer & EFER_LME));
}

static void any_exit(struct input *input)
{
    static const u16 ports[] = {PORT_SERIAL, PORT_SLEEP, PORT_KEYBOARD, 0xfffc};
    struct exit exit = {.cause = CAUSE_NONE + take(input, 1) % CAUSE_HYPERCALL, .length = 2};
    u8 choice = take(input, 1);

    if (exit.cause == CAUSE_EXCEPTION)
        exit.vector = choice % TRAP_MACHINE_CHECK; /* which is not the guest's to cause */
    else if (exit.cause == CAUSE_PAUSE)
        exit.whole_loop = choice % 2;
    else
        exit.port = (u16)(ports[choice / 8 % COUNT_OF(ports)] + choice % 8);
    exit.size = BIT(choice / 32 % 3);
    check_exit(exit);
}

/* The instruction is whatever lies at rip. */
static void touch_device(struct input *input)
{
    u64 address = APIC_USUAL_ADDRESS - PAGE_SIZE + take(input, 2) % (3 * PAGE_SIZE);
    u64 rip = pvh->registers.rip = take_address(input);

    ASSERT(guest_exit((struct exit){.cause = CAUSE_NESTED_FAULT, .address = address}));
    ASSERT(pvh->vcpu->domain->ending != ENDING_NONE || pvh->registers.rip - rip - 1 < 15);
}

static void access_msr(struct input *input)
{
    static const u32 near[] = {
        0,        MSR_TSC_DEADLINE, MSR_X2APIC, MSR_HYPERCALL_PAGE, MSR_KVM_WALL_CLOCK,
        MSR_EFER, MSR_TSC_AUX,
    };
    u8 choice = take(input, 1);

    pvh->registers.rcx = near[choice / 2 % COUNT_OF(near)] + take(input, 1);
    pvh->registers.rax = take_address(input);
    pvh->registers.rdx = pvh->registers.rax >> 32;
    check_exit((struct exit){.cause = choice % 2 ? CAUSE_WRITE_MSR : CAUSE_READ_MSR, .length = 2});
}

/* Time passes, and the guest is entered. It gets no interrupt that it has masked. */
static void enter(struct input *input)
{
    fake.tsc += take(input, 2);
    pvh->injection = 0;
    pvh_offer_interrupt(pvh);
    ASSERT(!pvh->injection || (pvh->registers.rflags & FLAG_IF));
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
    static void (*const steps[])(struct input * input) = {
        write_entry, set_mode, set_register, fetch, copy_in,      copy_out,
        move_to_cr4, any_exit, access_msr,   enter, touch_device,
    };
    struct input input = {data, size};

    pvh_machine_start(take(&input, 1) % 2 ? &pvh_kvm : &pvh_xen);
    guest_enter_long_mode();
    while (input.left && pvh->vcpu->domain->ending == ENDING_NONE && !pvh->vcpu->requests)
        steps[take(&input, 1) % COUNT_OF(steps)](&input);
    return 0;
}
