/* The commands that show guests and the scheduler. Each table is of one moment. */
#include "kernel/clock.h"
#include "kernel/control/monitor/command.h"
#include "kernel/control/monitor/monitor.h"
#include "kernel/lib/format.h"
#include "kernel/print.h"

#define CPUS_TEXT_SIZE (2 * MAX_CPUS)

/* A vCPU, as copied under the scheduler's lock. Printing is too slow to be done there. */
struct view {
    enum runstate state;
    unsigned cpu, queue;
    i64 credit; /* as last charged; 0 if the policy has none */
    struct counters count, at_last_top;
};

static struct view *views[MAX_GUESTS]; /* by domain, then by vCPU */
static i64 viewed, last_top;

void status_init(void)
{
    for (unsigned i = 0; i < domain_count; i++)
        views[i] = arena_alloc(&system_arena, domains[i].vcpu_count * sizeof(struct view), 8);
}

static struct view *view_of(const struct vcpu *vcpu)
{
    return &views[vcpu->domain - domains][vcpu->id];
}

static void copy_views(void)
{
    spin_lock(&scheduler_lock);
    viewed = clock_now();
    for_each_domain (domain) {
        for_each_vcpu (vcpu, domain) {
            const struct thread *thread = &vcpu->thread;
            struct view *view = view_of(vcpu);
            i64 uncounted = MAX(viewed - (i64)thread->run.entered, 0);

            view->state = thread->run.state;
            view->cpu = thread->unit->cpu;
            view->queue = thread->unit->queue;
            view->credit = thread->unit->credit;
            view->count = thread->count;
            view->count.run_ns += view->state == RUN_RUNNING ? uncounted : 0;
            view->count.wait_ns += view->state == RUN_RUNNABLE ? uncounted : 0;
        }
    }
    scheduler_unlock();
}

static const char *state_of_vcpu(const struct vcpu *vcpu)
{
    static const char *const names[RUN_STATES] = {"running", "waiting", "blocked", "offline"};
    enum runstate state = view_of(vcpu)->state;
    bool up = !(READ_ONCE(vcpu->requests) & REQUEST_DOWN);

    if (!domain_is_alive(vcpu->domain))
        return "ended";
    return vcpu->domain->paused && up && state >= RUN_BLOCKED ? "paused" : names[state];
}

/* That of its busiest vCPU. */
static const char *state_of_domain(const struct domain *domain)
{
    const struct vcpu *busiest = domain->vcpus;

    for_each_vcpu (vcpu, domain)
        if (view_of(vcpu)->state < view_of(busiest)->state)
            busiest = vcpu;
    if (domain->preserved)
        return "preserved";
    if (domain->exists && READ_ONCE(domain->ending))
        return "ending";
    return domain->exists && domain->paused ? "paused" : state_of_vcpu(busiest);
}

/* As `cpus` takes them. */
static const char *show_cpus(char text[CPUS_TEXT_SIZE], cpuset_t set)
{
    size_t length = 0;

    if (cpuset_empty(cpuset_without(sched_machine.cpus, set)))
        return "all";
    for_each_cpu_in (cpu, &set) {
        bool follows = cpu && cpuset_has(&set, cpu - 1);

        if (!follows || !cpuset_has(&set, cpu + 1))
            length += format(text + length, CPUS_TEXT_SIZE - length, follows ? "-%u" : ",%u", cpu);
    }
    return text + 1; /* past the first comma */
}

void command_list(const struct arguments *given)
{
    copy_views();
    print("%-20s %3s %8s %5s %-9s %8s %6s %4s", "NAME", "ID", "MEM(MiB)", "VCPUS", "STATE",
          "TIME(ms)", "WEIGHT", "CAP");
    for_each_given_domain (domain, given) {
        u64 time = 0;

        for_each_vcpu (vcpu, domain)
            time += view_of(vcpu)->count.run_ns;
        print("%-20s %3u %8lu %5u %-9s %8lu %6u %4u", domain->name, domain_id(domain),
              domain->config->memory / MIB, domain->vcpu_count, state_of_domain(domain),
              time / MILLISECOND, domain->sched.weight, domain->sched.cap);
    }
}

void command_vcpu_list(const struct arguments *given)
{
    char hard[CPUS_TEXT_SIZE], soft[CPUS_TEXT_SIZE];

    copy_views();
    print("%-20s %4s %3s %-8s %9s  %s", "NAME", "VCPU", "CPU", "STATE", "TIME(ms)", "HARD / SOFT");
    for_each_given_domain (domain, given) {
        for_each_vcpu (vcpu, domain) {
            const struct sched_unit *unit = READ_ONCE(vcpu->thread.unit);

            print("%-20s %4u %3u %-8s %9lu  %s / %s", domain->name, vcpu->id, view_of(vcpu)->cpu,
                  state_of_vcpu(vcpu), view_of(vcpu)->count.run_ns / MILLISECOND,
                  show_cpus(hard, unit->hard), show_cpus(soft, unit->wish));
        }
    }
}

static void print_gain(const struct domain *domain, u64 period)
{
    struct counters gain = {0};

    for_each_vcpu (vcpu, domain) {
        struct view *view = view_of(vcpu);

#define ADD(name) gain.name += view->count.name - MIN(view->at_last_top.name, view->count.name);
        COUNTERS(ADD)
#undef ADD
        view->at_last_top = view->count;
    }

    u64 ran = 1000 * gain.run_ns / period, waited = 1000 * gain.wait_ns / period;
    print("%-20s %-9s %4lu.%lu %4lu.%lu %10lu %8lu %10lu", domain->name, state_of_domain(domain),
          ran / 10, ran % 10, waited / 10, waited % 10, gain.hypercalls, gain.switches,
          gain.migrations);
}

void command_top(const struct arguments *given)
{
    (void)given;
    copy_views();
    print("over the last %lu ms:", (viewed - last_top) / MILLISECOND);
    print("%-20s %-9s %6s %6s %10s %8s %10s", "NAME", "STATE", "CPU%", "WAIT%", "HYPERCALLS",
          "SWITCHES", "MIGRATIONS");
    for_each_domain (domain)
        print_gain(domain, MAX(viewed - last_top, 1));
    last_top = viewed;
}

static void print_members(unsigned queue, enum runstate state)
{
    for_each_domain (domain) {
        for_each_vcpu (vcpu, domain) {
            const struct view *view = view_of(vcpu);

            if (view->queue == queue && view->state == state)
                print("  %-20s vCPU %-2u %s on CPU %-2u  credit %ld us", domain->name, vcpu->id,
                      state == RUN_RUNNING ? "running      " : "waiting, last", view->cpu,
                      view->credit / MICROSECOND);
        }
    }
}

void command_runqueues(const struct arguments *given)
{
    (void)given;
    copy_views();
    for (unsigned queue = 0; queue < cpu_count; queue++) {
        char text[CPUS_TEXT_SIZE];
        cpuset_t served = {0};

        for (unsigned cpu = 0; cpu < cpu_count; cpu++)
            cpuset_put(&served, cpu, sched_machine.queues[cpu] == queue);
        if (!cpuset_empty(served))
            print("runqueue %u, CPUs: %s", queue, show_cpus(text, served));
        print_members(queue, RUN_RUNNING);
        print_members(queue, RUN_RUNNABLE);
    }
}

static void print_counters_of(const char *kind, unsigned number, const char *guest,
                              const struct thread *thread)
{
    const struct counters *count = &thread->count;
    char line[PRINT_LINE_SIZE - NAME_SIZE - 32], *end = line;

#define SHOW(name) end += format(end, line + sizeof(line) - end, " %s=%lu", #name, count->name);
    COUNTERS(SHOW)
    print("counters %s=%u%s%s%s", kind, number, line, *guest ? " guest=" : "", guest);
}

void monitor_print_counters(void)
{
    for_each_domain (domain)
        for_each_vcpu (vcpu, domain)
            print_counters_of("vcpu", vcpu->id, domain->name, &vcpu->thread);
    for (unsigned cpu = 0; cpu < cpu_count; cpu++)
        if (cpus[cpu].idle)
            print_counters_of("idle", cpu, "", cpus[cpu].idle);
    print_counters_of("service", 0, "", this_cpu()->current);
}
