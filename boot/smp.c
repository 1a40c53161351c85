/* Starting the other CPUs, one at a time (Intel SDM volume 3, section 9.4.4). */
#include "boot/boot.h"

#define START_TIMEOUT (30 * SECOND) /* a host may stall the machine for a long time */
#define BAD_CPU(why)  "CPU %u (APIC id %u) " why ": turn it off in the firmware"

/* The end of boot/start16.asm. */
struct PACKED start_data {
    u64 root, main, stack_end;
};
extern const u8 start16[], start16_end[];

static u64 start_page;
static struct cpu *starting;
static u8 *starting_stack_end;
static u64 tsc_at_start;

static _Noreturn void set_up_cpu(void)
{
    cpu_init();
    apic_init_cpu();
    tsc_at_start = read_tsc();
    __atomic_store_n(&this_cpu()->online, true, __ATOMIC_RELEASE);
    thread_idle();
}

static _Noreturn void arrive(void)
{
    write_cr3(pte_make(window_mfn(system_root), 0));
    run_on_stack(starting_stack_end, starting, set_up_cpu);
}

static bool wait_until_online(const struct cpu *cpu, i64 time)
{
    for (i64 end = clock_now() + time; clock_now() < end; cpu_pause())
        if (__atomic_load_n(&cpu->online, __ATOMIC_ACQUIRE))
            return true;
    return READ_ONCE(cpu->online);
}

static void start(struct cpu *cpu, struct start_data *data)
{
    u32 startup = IPI_STARTUP | start_page >> PAGE_SHIFT;
    u64 tsc_before = read_tsc();

    starting = cpu;
    starting_stack_end = (u8 *)shared_alloc(STACK_SIZE, STACK_SIZE) + STACK_SIZE;
    *data = (struct start_data){boot_info.start_root, (u64)arrive, (u64)starting_stack_end};
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
    apic_send(cpu, startup);
    if (!wait_until_online(cpu, 200 * MICROSECOND))
        apic_send(cpu, startup);
    if (!wait_until_online(cpu, START_TIMEOUT))
        machine_refuse(BAD_CPU("does not start"), cpu->id, cpu->apic_id);
    if (tsc_at_start < tsc_before || tsc_at_start > read_tsc() + clock_tsc_hz / 10000)
        machine_refuse(BAD_CPU("has a time-stamp counter out of step with CPU 0's"), cpu->id,
                       cpu->apic_id);
}

/* Firmware may hold all low memory until it exits. Nothing of ours uses the first chunk. */
static u64 find_start_page(void)
{
    for_each_memory_range (range, &boot_info.map, MEMORY_USABLE)
        if (MAX(range.start, PAGE_SIZE) < MIN(range.end, 640 * KIB))
            return MAX(range.start, PAGE_SIZE);
    machine_refuse(
        "the firmware leaves no page below 1 MiB to start CPUs in: turn off all but one");
}

void boot_start_cpus(void)
{
    cpus[0].online = true;
    if (cpu_count == 1)
        return;
    start_page = find_start_page();
    for (unsigned id = 1; id < cpu_count; id++) {
        cpus[id].id = id;
        apic_send(&cpus[id], IPI_INIT);
    }
    clock_delay(10 * MILLISECOND);

    pte_t *root = window_of(boot_info.start_root >> PAGE_SHIFT);
    u8 *page = window_of(start_page >> PAGE_SHIFT);

    memcpy(root, system_root, PAGE_SIZE);
    map_range(root, &system_arena, start_page, start_page, PAGE_SIZE, PTE_PRESENT | PTE_WRITE);
    memcpy(page, start16, start16_end - start16);
    for (unsigned id = 1; id < cpu_count; id++)
        start(&cpus[id], (struct start_data *)(page + (start16_end - start16)) - 1);
}
