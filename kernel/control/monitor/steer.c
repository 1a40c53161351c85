/* The commands that change something. */
#include "kernel/clock.h"
#include "kernel/config/names.h"
#include "kernel/config/value.h"
#include "kernel/control/input.h"
#include "kernel/control/monitor/command.h"
#include "kernel/control/monitor/monitor.h"
#include "kernel/control/service.h"
#include "kernel/print.h"

void command_console(const struct arguments *given)
{
    input_choose(given->domain);
    print("input goes to %s", given->domain->name);
}

void command_pause(const struct arguments *given)
{
    domain_set_paused(given->domain, true);
    print("%s is paused", given->domain->name);
}

void command_unpause(const struct arguments *given)
{
    domain_set_paused(given->domain, false);
    print("%s is unpaused", given->domain->name);
}

void command_destroy(const struct arguments *given)
{
    given->domain->doomed = true;
    if (given->domain->preserved)
        domain_destroy(given->domain);
    else
        domain_end(given->domain, ENDING_STOPPED);
    print("destroying %s", given->domain->name);
}

void monitor_warn_of_ignored(const struct domain *domain)
{
    const char *ignored = sched_ignored(&domain->sched);

    if (ignored)
        print("warning: this scheduler ignores the %s of %s", ignored, domain->name);
}

void command_share(const struct arguments *given)
{
    for_each_given_domain (domain, given) {
        struct sched_domain *share = &domain->sched;

        spin_lock(&scheduler_lock);
        if (given->weight >= 0 || given->cap >= 0)
            sched_set_share(share, given->weight < 0 ? share->weight : (unsigned)given->weight,
                            given->cap < 0 ? share->cap : (unsigned)given->cap, clock_now());
        scheduler_unlock();
        print("%s has weight %u and cap %u", domain->name, share->weight, share->cap);
        monitor_warn_of_ignored(domain);
    }
}

void command_pin(const struct arguments *given)
{
    spin_lock(&scheduler_lock);
    for_each_vcpu (vcpu, given->domain) {
        struct sched_unit *unit = vcpu->thread.unit;

        if (given->vcpu < 0 || vcpu->id == (unsigned)given->vcpu)
            sched_set_affinity(unit, cpuset_empty(given->hard) ? unit->hard : given->hard,
                               cpuset_empty(given->soft) ? unit->wish : given->soft, clock_now());
    }
    scheduler_unlock();
    print("%s is pinned", given->domain->name);
    monitor_warn_of_ignored(given->domain);
}

void command_flush_policy(const struct arguments *given)
{
    char text[KEY_SIZE];

    service_set_flush_policy(given->flush_policy);
    config_show_flush(given->flush_policy, text, sizeof(text));
    print("the flush policy is %s", text);
}
