#include "test/host/pvh/machine.h"

#include <sanitizer/asan_interface.h>
#include <stdlib.h>

#include "kernel/domain/kind.h"
#include "kernel/lib/x86_cpuid.h"
#include "kernel/pvh/access.h"
#include "kernel/pvh/backend.h"
#include "kernel/pvh/cr4.h"
#include "kernel/pvh/msr.h"
#include "kernel/pvh/opcodes.h"
#include "kernel/pvh/vapic.h"
#include "mm/frame.h"

struct pvh_vcpu *pvh;
u8 *ram;

static struct domain domain;
static struct vcpu vcpus[PVH_VCPUS];
static struct pvh_vcpu contexts[PVH_VCPUS];
static struct pvh_machine machine;
static struct frame frames[CHUNK_FRAMES + GUEST_PAGES];

u8 *hw_memory;
struct frame *hw_frames = frames;

static void reset(struct pvh_vcpu *vcpu)
{
    (void)vcpu;
}

const struct pvh_backend *pvh_backend =
    &(const struct pvh_backend){.hypercall = {INSTRUCTION_VMCALL}, .reset = reset};

/* The domain has the start of chunk 1. Of chunk 0, only its shared page can be touched. */
static void make_memory(void)
{
    static chunk_t chunks[] = {1};

    if (!hw_memory) {
        hw_memory = aligned_alloc(PAGE_SIZE, CHUNK_SIZE + GUEST_SIZE);
        ASAN_POISON_MEMORY_REGION(hw_memory + PAGE_SIZE, CHUNK_SIZE - PAGE_SIZE);
    }
    memset(frames, 0, sizeof(frames));
    ram = memset(hw_memory + CHUNK_SIZE, 0, GUEST_SIZE);
    domain.ram = chunks;
    domain.pages = GUEST_PAGES;
    domain.console = domain_memory(&domain, CONSOLE_PAGE * PAGE_SIZE);
    domain.shared_info = memset(hw_memory, 0, PAGE_SIZE);
    frames[0].users = 1;
}

void pvh_machine_start(const struct pvh_interface *interface)
{
    static const struct guest_kind kind = {
        .cpuid = pvh_cpuid,
        .copy_in = pvh_copy_in,
        .copy_out = pvh_copy_out,
    };

    fake = (struct fakes){0};
    features = (struct features){
        .rdtscp = true,
        .xsave = XCR0_X87 | XCR0_SSE | XCR0_AVX,
    };
    fake.cpuid.ecx = CPUID_1_ECX_PCID;
    pvh_cr4_init();
    machine = (struct pvh_machine){
        .interface = interface,
        .console_page = CONSOLE_PAGE,
        .ple_gap = 128,
        .ple_window = 512,
    };
    domain = (struct domain){
        .name = "guest",
        .kind = &kind,
        .vcpu_count = PVH_VCPUS,
        .vcpus = vcpus,
    };
    domains = &domain;
    make_memory();
    memset(vcpus, 0, sizeof(vcpus));
    for_each_vcpu (vcpu, &domain) {
        vcpu_reset(vcpu, &domain);
        contexts[vcpu->id] = (struct pvh_vcpu){.vcpu = vcpu, .machine = &machine, .cr0 = CR0_PE};
        vcpu->context = &contexts[vcpu->id];
        vcpu->thread.run.state = RUN_OFFLINE;
        pvh_msrs_init(vcpu->context);
        pvh_apic_reset(vcpu->context);
    }
    pvh = contexts;
    vcpu_bring_up(pvh->vcpu);
    cpus[0].current = &pvh->vcpu->thread;
}

struct pvh_vcpu *sibling(unsigned id)
{
    return &contexts[id];
}

void guest_enter_long_mode(void)
{
    pte_t(*tables)[TABLE_ENTRIES] = (void *)ram;

    for (unsigned page = 0; page < 3; page++)
        tables[page][0] = pte_make(page + 1, PTE_TABLE);
    for (unsigned page = 0; page < GUEST_PAGES; page++)
        tables[3][page] = pte_make(page, PTE_TABLE);
    pvh->efer = EFER_LME | EFER_LMA;
    pvh->cr0 |= CR0_PG;
    pvh->cr3 = 0;
    pvh->cr4 = CR4_PAE;
}

bool guest_exit(struct exit exit)
{
    pvh->injection = 0;
    pvh_handle(pvh, exit);
    ASSERT(!domain.lock.holder);
    return !pvh->injection;
}

u64 guest_rdmsr(u32 msr)
{
    pvh->registers.rcx = msr;
    ASSERT(guest_exit((struct exit){.cause = CAUSE_READ_MSR}));
    ASSERT(pvh->registers.rax <= UINT32_MAX && pvh->registers.rdx <= UINT32_MAX);
    return pvh->registers.rdx << 32 | pvh->registers.rax;
}

/* The upper halves of the registers must not matter. */
bool guest_wrmsr(u32 msr, u64 value)
{
    const u64 junk = 0x5a5a5a5aUL << 32;

    pvh->registers.rcx = junk | msr;
    pvh->registers.rax = junk | (u32)value;
    pvh->registers.rdx = junk | value >> 32;
    return guest_exit((struct exit){.cause = CAUSE_WRITE_MSR});
}

u8 guest_in(u16 port)
{
    ASSERT(guest_exit((struct exit){.cause = CAUSE_IN, .size = 1, .port = port}));
    return pvh->registers.rax;
}

void guest_out(u16 port, u8 value)
{
    pvh->registers.rax = value;
    ASSERT(guest_exit((struct exit){.cause = CAUSE_OUT, .size = 1, .port = port}));
}
