#include "guest/lib/guest.h"

extern u8 image_end[], *const hypercalls_start[], *const hypercalls_end[];

const struct pvh_start_info *pvh_start_info;

static struct start_info described;

/* The CPUID after the stores keeps the processor from running what it had fetched before. */
static void patch_hypercalls(void)
{
    u32 vendor = cpuid(0, 0).ebx;
    bool amd = !memcmp(&vendor, "Auth", 4) || !memcmp(&vendor, "Hygo", 4);

    for (u8 *const *place = hypercalls_start; place < hypercalls_end; place++)
        memcpy(*place, amd ? "\x0f\x01\xd9" : "\x0f\x01\xc1", 3);
    cpuid(0, 0);
}

static void describe_memory(const struct pvh_start_info *info)
{
    const struct pvh_range *ranges = (const void *)(memory_start + info->ranges);
    const struct pvh_module *ramdisk = (const void *)(memory_start + info->modules);
    u8 *unused = image_end;

    for (const struct pvh_range *range = ranges; range < ranges + info->range_count; range++)
        if (range->type == RANGE_RAM)
            described.page_count =
                MAX(described.page_count, (range->address + range->size) / PAGE_SIZE);
    if (info->module_count) {
        described.ramdisk = (u64)memory_start + ramdisk->address;
        described.ramdisk_size = ramdisk->size;
        unused = MAX(unused, (u8 *)ROUND_UP(described.ramdisk + ramdisk->size, PAGE_SIZE));
    }
    described.table_base = (u64)pvh_memory_init(unused);
}

/* There is no console yet to complain on. */
static void call_or_crash(u64 number, u64 command, void *request)
{
    if (hypercall(number, command, request) < 0)
        shutdown(SHUTDOWN_CRASH);
}

static u64 hvm_parameter(u64 command, u32 index, u64 value)
{
    struct parameter_request request = {DOMID_SELF, index, value};

    call_or_crash(HC_HVM_OP, command, &request);
    return request.value;
}

static void place_shared_info(void)
{
    static u8 page[PAGE_SIZE] ALIGNED(PAGE_SIZE);
    struct place_request request = {DOMID_SELF, 0, PLACE_SHARED_INFO, 0, mfn_of(page)};

    call_or_crash(HC_MEMORY_OP, MEMORY_PLACE, &request);
    shared_info = (struct shared_info *)page;
    described.shared_info = machine_address(page);
}

void pvh_start(const struct pvh_start_info *info)
{
    const char *cmdline = info->cmdline ? (const char *)memory_start + info->cmdline : "";

    pvh_start_info = info;
    start_info = &described;
    cpu_kind = pvh_cpu;
    patch_hypercalls();
    describe_memory(info);
    descriptors_init();
    descriptors_load();
    write_cr3(machine_address(kernel_root()));

    memcpy(described.cmdline, cmdline, MIN(strlen(cmdline), sizeof(described.cmdline)));
    place_shared_info();
    hvm_parameter(HVM_SET, PARAMETER_CALLBACK, CALLBACK_BY_VECTOR | EVENT_VECTOR);
    described.console_mfn = hvm_parameter(HVM_GET, PARAMETER_CONSOLE_PAGE, 0);
    described.console_port = hvm_parameter(HVM_GET, PARAMETER_CONSOLE_PORT, 0);
    if (has_signature(CPUID_XEN, KVM_SIGNATURE) && cpuid(CPUID_XEN + 1, 0).eax & BIT(KVM_UNHALT))
        ticket_backend = &kvm_backend;
    guest_start();
}

void pvh_start_other(void)
{
    write_cr3(machine_address(kernel_root()));
    vcpu_main();
}

bool on_kvm(void)
{
    return ticket_backend == &kvm_backend;
}
