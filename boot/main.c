/* The second half of starting up, as a table of contents. */
#include "boot/boot.h"
#include "kernel/apic.h"
#include "kernel/clock.h"
#include "kernel/control/monitor/monitor.h"
#include "kernel/control/service.h"
#include "kernel/domain/io.h"
#include "kernel/iommu.h"
#include "kernel/pci.h"
#include "kernel/print.h"
#include "kernel/pv/pv.h"
#include "kernel/pvh/pvh.h"
#include "kernel/speculation.h"
#include "kernel/tlb_model.h"
#include "kernel/trace.h"
#include "mm/map.h"

static void heed_tlb_model(const struct options *options)
{
    if (options->tlb_model && !features.tcg)
        boot_fail("tlb-model=on is only for QEMU's TCG, where `run --tlb-model` sets it");
    if (options->tlb_model)
        tlb_model_start();
}

static void make_roots(void)
{
    pte_t *root = arena_page(&system_arena);

    root[SLOT_SHARED] = system_root[SLOT_SHARED];
    root[SLOT_ENTRY] = system_root[SLOT_ENTRY];
    thread_idle_root = window_mfn(root);
    for (unsigned cpu = 0; cpu < cpu_count; cpu++)
        tlbs[cpu].restricted_root = window_mfn(arena_page(&system_arena));
}

static void declare_domains(const struct config *config)
{
    domain_count = config->guest_count;
    domains = shared_alloc(domain_count * sizeof(*domains), 64);
    for (unsigned i = 0; i < domain_count; i++) {
        struct domain *domain = &domains[i];

        domain->config = &config->guests[i];
        domain->kind = domain->config->type == TYPE_PVH ? &pvh_kind : &pv_kind;
        if (domain->kind == &pvh_kind)
            pvh_init();
        domain->io = domain->config->io;
        if (domain->io == IO_SERVER)
            io_server = domain;
        domain->kernel = boot_info.kernels[i];
        domain->ramdisk = boot_info.ramdisks[i];
        domain->vcpu_count = domain->config->vcpus;
        domain->vcpus = shared_alloc(domain->vcpu_count * sizeof(struct vcpu), 64);
        memcpy(domain->name, domain->config->name, sizeof(domain->name));
    }
}

static void find_devices(const struct options *options)
{
    if (io_server && pci_find_devices() && options->iommu && !iommu_init(boot_info.iommu))
        boot_fail(
            "there is no single VT-d IOMMU with 48 bits and large pages to confine the I/O domain's "
            "devices: add one, or trust that domain with iommu=off");
}

static void set_up_trace(const struct options *options)
{
    if (!options->trace)
        return;
    trace_init(domain_count, options->trace_records, options->trace_hypercalls);
    for_each_domain (domain)
        trace_add_owner(domain_id(domain), domain->name, domain->vcpu_count);
}

static void set_up_scheduler(const struct options *options)
{
    sched_init(&options->sched, cpu_count, boot_info.places);
    for_each_domain (domain) {
        const struct guest_config *guest = domain->config;

        sched_add_domain(&domain->sched, guest->weight, guest->cap);
        for (unsigned id = 0; id < guest->vcpus; id++)
            thread_add(&domain->vcpus[id].thread, &domain->sched, guest->hard[id], guest->soft[id]);
    }
}

static void greet(const struct options *options)
{
    struct isolation usual =
        isolation_choose(options->mm.xpti, &options->mm, features.pcid, features.invpcid);

    print("Thimble " VERSION " on %u CPU%s at %lu MHz, %lu MiB free, using %s%s%s%s%s%s%s",
          cpu_count, cpu_count == 1 ? "" : "s", (clock_tsc_hz + 500000) / 1000000,
          chunks_free * CHUNK_SIZE / MIB, features.x2apic ? "x2APIC" : "xAPIC",
          features.tsc_deadline ? " TSC-deadline" : "", usual.pcid ? " PCID" : "",
          usual.invpcid ? " INVPCID" : "", usual.global ? " global-pages" : "",
          features.smep ? " SMEP" : "", features.smap ? " SMAP" : "");
}

/* The defaults give way in silence; the greeting lists what is in use. */
static void explain_fall_backs(const struct config *config)
{
    const struct options *options = &config->options;
    bool wants_pcid = options->mm.pcid == PCID_ALL || options->mm.pcid == PCID_NO_XPTI;

    if (wants_pcid && !(features.pcid && features.invpcid && options->mm.invpcid))
        print("warning: pcid=%s needs PCID and INVPCID; flushing at each change of root instead",
              options->mm.pcid == PCID_ALL ? "all" : "no-xpti");
    for (unsigned i = 0; i < config->guest_count; i++) {
        struct isolation chosen =
            isolation_choose(config->guests[i].xpti, &options->mm, features.pcid, features.invpcid);
        if (options->mm.global_pages == TRI_ON && !chosen.global)
            print("warning: %s uses PCIDs, and so no global pages; pcid=off would allow them",
                  config->guests[i].name);
    }
    for (unsigned i = 0; config_ignored_option(options, i); i++)
        print("warning: this scheduler ignores the option %s", config_ignored_option(options, i));
    for_each_domain (domain)
        monitor_warn_of_ignored(domain);
}

static const struct config *configuration(void)
{
    return (const void *)(hw_memory + boot_info.config);
}

static _Noreturn void run_guests(void)
{
    service_start(&configuration()->options);
    thread_idle();
}

void boot_main(void)
{
    const struct config *config = configuration();

    trap_init();
    heed_tlb_model(&config->options);
    boot_set_up_memory();
    declare_domains(config);
    set_up_trace(&config->options);
    boot_align_tsc();
    clock_init(boot_info.tsc_hz, boot_info.utc_seconds);
    cpu_init();
    pvh_init_cpu();
    speculation_init_cpu();
    apic_init(config->options.x2apic);
    io_apic_init(&boot_info.wiring);
    find_devices(&config->options);
    make_roots();
    set_up_scheduler(&config->options);
    boot_start_cpus();
    greet(&config->options);
    speculation_report();
    explain_fall_backs(config);
    monitor_init(boot_info.script);
    if (boot_info.on_spare_cpu)
        boot_leave_spare_cpu(run_guests);
    run_guests();
}
