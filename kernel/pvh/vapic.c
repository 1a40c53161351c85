/*
 * A guest's local APIC (Intel SDM volume 3, chapter 11). It starts in x2APIC mode, where no
 * instruction has to be decoded, and its timer takes only deadlines. Its ID is the vCPU's.
 * Registers are kept as that mode has them; the page of the older xAPIC mode is a view of those.
 *
 * An interrupt must never be lost, though other vCPUs send them without a lock. So a bit of the IRR
 * is set and cleared atomically, and a sender wakes its target only after it has set the bit.
 */
#include "kernel/pvh/vapic.h"
#include "kernel/clock.h"
#include "kernel/pvh/wait.h"

enum {
    APIC_ID = 0x02,
    APIC_VERSION = 0x03,
    APIC_TPR = 0x08,      /* task priority */
    APIC_EOI = 0x0b,      /* end of interrupt */
    APIC_LDR = 0x0d,      /* logical destination */
    APIC_DFR = 0x0e,      /* destination format, which is always "flat" */
    APIC_SVR = 0x0f,      /* spurious interrupt vector */
    APIC_ISR = 0x10,      /* in service */
    APIC_IRR = 0x20,      /* interrupt request */
    APIC_ESR = 0x28,      /* error status; this and all after it may be written */
    APIC_ICR = 0x30,      /* interrupt command */
    APIC_ICR_HIGH = 0x31, /* only in the page */
    APIC_LVT_TIMER = 0x32,
    APIC_SELF_IPI = 0x3f,
};

/* The ISR and the IRR have a bit for each vector, in a row of registers. */
#define VECTORS                256
#define VECTORS_PER_REGISTER   32
#define PRIORITY_CLASS(vector) ((vector) / 16)

#define VERSION_INTEGRATED    0x14
#define VERSION_MAX_LVT_ENTRY (5 << 16)
#define SVR_APIC_ENABLE       BIT(8)
#define LVT_MASK              BIT(16)

/* A logical ID has the number of a cluster above, and a bit for each of its members below. */
#define CLUSTER_SIZE        16
#define CLUSTER_OF(logical) ((logical) >> CLUSTER_SIZE)
#define MEMBERS_OF(logical) ((logical) % BIT(CLUSTER_SIZE))

#define ICR_VECTOR(icr)        ((icr)&0xff)
#define ICR_DELIVERY_MODE(icr) ((icr) >> 8 & 0x7)
#define ICR_LOGICAL            BIT(11)
#define ICR_ASSERT             BIT(14)
#define ICR_LEVEL_TRIGGERED    BIT(15)
#define ICR_SHORTHAND(icr)     ((icr) >> 18 & 0x3)
#define ICR_DESTINATION(icr)   ((icr) >> 32)
#define BROADCAST              UINT32_MAX

enum {
    DELIVERY_FIXED = 0,
    DELIVERY_INIT = 5,
    DELIVERY_START_UP = 6,
};

enum {
    SHORTHAND_NONE,
    SHORTHAND_SELF,
    SHORTHAND_ALL_INCLUDING_SELF,
    SHORTHAND_ALL_EXCLUDING_SELF,
};

/* In the page, registers lie this far apart, and an ID is a register's top byte. */
#define PAGE_STRIDE   16
#define PAGE_ID_SHIFT 24

#define LONGEST_TIMER BIT(32) /* ticks; a deadline may be too distant to count in nanoseconds */

/* The highest vector whose bit is set; 0 for none. */
static u8 highest(const u64 *bits)
{
    for (unsigned i = VECTORS / VECTORS_PER_REGISTER; i--;) {
        u32 word = __atomic_load_n(&bits[i], __ATOMIC_SEQ_CST);

        if (word)
            return VECTORS_PER_REGISTER * i + (VECTORS_PER_REGISTER - 1 - __builtin_clz(word));
    }
    return 0;
}

static void set_vector(u64 *bits, u8 vector)
{
    u64 bit = BIT(vector % VECTORS_PER_REGISTER);

    __atomic_fetch_or(&bits[vector / VECTORS_PER_REGISTER], bit, __ATOMIC_SEQ_CST);
}

/* Clears a vector's bit, and says whether it was set. */
static bool take_vector(u64 *bits, u8 vector)
{
    u64 bit = BIT(vector % VECTORS_PER_REGISTER);

    return __atomic_fetch_and(&bits[vector / VECTORS_PER_REGISTER], ~bit, __ATOMIC_SEQ_CST) & bit;
}

static u32 logical_id(unsigned id)
{
    return id / CLUSTER_SIZE << CLUSTER_SIZE | BIT(id % CLUSTER_SIZE);
}

void pvh_apic_reset(struct pvh_vcpu *pvh)
{
    memset(pvh->apic, 0, sizeof(pvh->apic));
    pvh->apic[APIC_ID] = pvh->vcpu->id;
    pvh->apic[APIC_VERSION] = VERSION_INTEGRATED | VERSION_MAX_LVT_ENTRY;
    pvh->apic[APIC_LDR] = logical_id(pvh->vcpu->id);
    pvh->apic[APIC_LVT_TIMER] = LVT_MASK;
    pvh->tsc_deadline = 0;
}

/* It cannot be moved. Turning it off resets it. */
bool pvh_apic_set_base(struct pvh_vcpu *pvh, u64 value)
{
    const u64 modes = APIC_BASE_ENABLE | APIC_BASE_X2APIC;

    if (((value ^ pvh->apic_base) & ~modes) || (value & modes) == APIC_BASE_X2APIC)
        return false;
    if (!(value & APIC_BASE_ENABLE))
        pvh_apic_reset(pvh);
    if (value & APIC_BASE_X2APIC)
        WRITE_ONCE(pvh->apic[APIC_LDR], logical_id(pvh->vcpu->id));
    pvh->apic_base = value;
    return true;
}

bool pvh_apic_enabled(const struct pvh_vcpu *pvh)
{
    return pvh->apic[APIC_SVR] & SVR_APIC_ENABLE;
}

/* The timer only makes the vCPU look, in pvh_apic_next(), so it does no harm by being early. */
static void set_timer(struct pvh_vcpu *pvh, u64 now)
{
    timer_set(&pvh->vcpu->apic_timer, clock_at(MIN(pvh->tsc_deadline, now + LONGEST_TIMER)) + 1);
}

void pvh_apic_set_deadline(struct pvh_vcpu *pvh, u64 tsc)
{
    u64 now = read_tsc();

    pvh->tsc_deadline = tsc;
    if (tsc > now)
        set_timer(pvh, now);
    else
        timer_stop(&pvh->vcpu->apic_timer);
}

/*
 * Until a deadline is due, its timer must be set on the vCPU's own CPU. Another CPU's counter may
 * be ahead, so a timer there could fire too soon, and nothing would wake the vCPU again.
 */
static void watch_deadline(struct pvh_vcpu *pvh)
{
    u64 now = read_tsc();

    if (now >= pvh->tsc_deadline) {
        pvh->tsc_deadline = 0;
        if (!(pvh->apic[APIC_LVT_TIMER] & LVT_MASK))
            set_vector(&pvh->apic[APIC_IRR], pvh->apic[APIC_LVT_TIMER]);
    } else if (READ_ONCE(pvh->vcpu->apic_timer.cpu) != this_cpu()) {
        set_timer(pvh, now);
    }
}

u8 pvh_apic_admit(const struct pvh_vcpu *pvh, u8 vector)
{
    u8 floor = MAX(highest(&pvh->apic[APIC_ISR]), (u8)pvh->apic[APIC_TPR]);

    return pvh_apic_enabled(pvh) && PRIORITY_CLASS(vector) > PRIORITY_CLASS(floor) ? vector : 0;
}

u8 pvh_apic_next(struct pvh_vcpu *pvh)
{
    if (pvh->tsc_deadline)
        watch_deadline(pvh);

    u8 vector = highest(&pvh->apic[APIC_IRR]);
    return vector ? pvh_apic_admit(pvh, vector) : 0;
}

/* A vector that was not requested stands for Xen's events. Their callback is never in service. */
void pvh_apic_accept(struct pvh_vcpu *pvh, u8 vector)
{
    if (take_vector(&pvh->apic[APIC_IRR], vector) || vector == READ_ONCE(pvh->upcall_vector))
        set_vector(&pvh->apic[APIC_ISR], vector);
}

static bool is_addressed(const struct vcpu *self, const struct vcpu *vcpu, u64 command)
{
    const struct pvh_vcpu *target = vcpu->context;
    u32 destination = ICR_DESTINATION(command), logical = READ_ONCE(target->apic[APIC_LDR]);
    unsigned shorthand = ICR_SHORTHAND(command);

    if (shorthand != SHORTHAND_NONE)
        return shorthand == SHORTHAND_ALL_INCLUDING_SELF ||
               (shorthand == SHORTHAND_SELF) == (vcpu == self);
    if (destination == BROADCAST)
        return true;
    if (command & ICR_LOGICAL)
        return CLUSTER_OF(destination) == CLUSTER_OF(logical) && MEMBERS_OF(destination & logical);
    return destination == vcpu->id;
}

static bool is_deassert(u64 command)
{
    return (command & ICR_LEVEL_TRIGGERED) && !(command & ICR_ASSERT);
}

/* INIT takes a vCPU down, and only one that is down heeds a start-up IPI. NMIs are dropped. */
static void deliver(struct vcpu *self, struct vcpu *vcpu, u64 command)
{
    struct pvh_vcpu *target = vcpu->context;
    unsigned mode = ICR_DELIVERY_MODE(command);

    if (mode == DELIVERY_FIXED) {
        set_vector(&target->apic[APIC_IRR], ICR_VECTOR(command));
        if (vcpu != self)
            thread_wake(&vcpu->thread);
        return;
    }
    domain_lock(self);
    if (mode == DELIVERY_INIT && !is_deassert(command)) {
        vcpu_take_down(vcpu);
        pvh_end_if_halted(self);
    } else if (mode == DELIVERY_START_UP && (READ_ONCE(vcpu->requests) & REQUEST_DOWN)) {
        WRITE_ONCE(target->start, START_REAL | ICR_VECTOR(command));
        WRITE_ONCE(vcpu->info->upcall_pending, 1); /* ends a poll that has missed the INIT */
        vcpu->initialised = true;
        vcpu_bring_up(vcpu);
    }
    domain_unlock(self);
}

bool pvh_apic_write(struct pvh_vcpu *pvh, unsigned number, u64 value)
{
    if (number == APIC_EOI)
        take_vector(&pvh->apic[APIC_ISR], highest(&pvh->apic[APIC_ISR]));
    else if (number == APIC_SELF_IPI)
        set_vector(&pvh->apic[APIC_IRR], value);
    else if (number == APIC_TPR || number == APIC_SVR || number >= APIC_ESR)
        pvh->apic[number] = value;
    else
        return false;

    if (number == APIC_ICR)
        for_each_vcpu (vcpu, pvh->vcpu->domain)
            if (is_addressed(pvh->vcpu, vcpu, value))
                deliver(pvh->vcpu, vcpu, value);
    return true;
}

u32 pvh_apic_load(const struct pvh_vcpu *pvh, unsigned offset)
{
    unsigned number = offset / PAGE_STRIDE;

    if (offset % PAGE_STRIDE || number >= APIC_REGISTERS)
        return 0;
    if (number == APIC_DFR)
        return UINT32_MAX;
    return READ_ONCE(pvh->apic[number])
           << (number == APIC_ID || number == APIC_LDR ? PAGE_ID_SHIFT : 0);
}

/* A flat logical ID is like one of cluster 0. In the page, a write that is refused does nothing. */
void pvh_apic_store(struct pvh_vcpu *pvh, unsigned offset, u32 value)
{
    unsigned number = offset / PAGE_STRIDE;
    u64 destination = (u8)(pvh->apic[APIC_ICR_HIGH] >> PAGE_ID_SHIFT);

    if (offset % PAGE_STRIDE || number >= APIC_REGISTERS)
        return;
    if (number == APIC_LDR)
        WRITE_ONCE(pvh->apic[APIC_LDR], value >> PAGE_ID_SHIFT);
    else if (number == APIC_ICR)
        pvh_apic_write(pvh, number,
                       (destination == UINT8_MAX ? BROADCAST : destination) << 32 | value);
    else
        pvh_apic_write(pvh, number, value);
}
