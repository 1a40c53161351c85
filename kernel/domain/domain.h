/*
 * Domains and their vCPUs, whatever their kind. These structures are in the
 * shared part and last for ever; a domain that restarts keeps its own. Pointers
 * marked "private" can be followed only by its vCPUs and the service thread.
 */
#pragma once

#include "kernel/abi/io.h"
#include "kernel/config/config.h"
#include "kernel/line.h"
#include "kernel/mutex.h"
#include "kernel/thread.h"
#include "kernel/timer.h"
#include "mm/chunk.h"

/* What is asked of a vCPU by those who cannot reach its memory. It handles them itself. */
enum request {
    REQUEST_TIMER = 1,
    REQUEST_CONSOLE = 2,
    REQUEST_DOWN = 4,    /* stays until the vCPU is brought up again */
    REQUEST_STOP = 8,    /* stays: the domain is ending */
    REQUEST_PAUSE = 16,  /* stays until the domain is unpaused */
    REQUEST_POSTED = 32, /* see event_post() */
    REQUEST_DEVICE = 64,
    REQUEST_TICK = 128, /* look at the periodic timer */
};

enum ending { ENDING_NONE, ENDING_POWEROFF, ENDING_REBOOT, ENDING_CRASH, ENDING_STOPPED };

struct vcpu {
    struct thread thread;
    struct domain *domain;
    unsigned id;
    u32 requests;
    struct vcpu_info *info; /* private */
    void *context;          /* private: the kind's, which begins with its struct registers */
    struct timer singleshot, periodic, poll_timer, apic_timer;
    i64 period, last_tick; /* of the periodic timer, which a period of 0 stops */
    u32 polling; /* while in the domain's `pollers`: the port that it waits for, or POLL_ANY */

    /* Under the domain's lock. */
    bool initialised, launched, info_moved;
    u16 virq_ports[VIRQ_COUNT];
    u64 runstate_address; /* the guest's; 0 for none */
};

/* A file that the firmware has read. */
struct image {
    u64 address, size; /* a machine address */
};

struct domain {
    struct space space;
    struct sched_domain sched;
    char name[NAME_SIZE];
    const struct guest_kind *kind;
    u64 pages;
    chunk_t *ram; /* private: the chunks behind its pages, in order */
    unsigned vcpu_count;
    struct vcpu *vcpus;
    enum ending ending;
    unsigned live_vcpus;   /* threads that have started and not yet stopped */
    struct thread *keeper; /* which is woken when the last of those has stopped */
    u64 pollers;           /* by vCPU */

    /* Guards its frames, page tables and ports, and the bringing up of vCPUs. */
    struct mutex lock;
    struct shared_info *shared_info; /* private */
    struct port *ports;              /* private */
    bool runstate_flag;

    /* Ports that other domains have made pending, and which words of them to look at. */
    u64 posted[EVENT_PORTS / 64], posted_words;

    enum io_role io;
    enum client_state client_state;
    bool asked_to_stop;
    struct grant_entry *grants;                     /* private; NULL unless it is a client */
    struct grant_entry *grant_frames[GRANT_FRAMES]; /* there, unless a PVH guest has moved them */

    struct mutex console_lock;
    struct console_ring *console; /* private */
    struct speaker speaker;
    bool console_held_return;
    u32 console_fed, console_unread; /* the service thread's own count of input */

    /* The service thread's. */
    const struct guest_config *config;
    struct image kernel, ramdisk;
    struct arena arena;
    bool exists;
    bool preserved; /* it has ended, and still exists only to be examined */
    bool paused;    /* also across a restart */
    bool doomed;    /* never to be restarted */
};

extern struct domain *domains;
extern unsigned domain_count;

#define for_each_domain(d) for (struct domain *d = domains; (d) < domains + domain_count; (d)++)
#define for_each_vcpu(v, d)                                                                        \
    for (struct vcpu *v = (d)->vcpus; (v) < (d)->vcpus + (d)->vcpu_count; (v)++)

/* For the service thread. */
u64 domain_chunks_needed(const struct domain *domain);
void domain_create(struct domain *domain, const struct options *options);
void domain_start(struct domain *domain);
void domain_destroy(struct domain *domain);

/* A paused vCPU finishes what it is doing in the hypervisor, and does not return to the guest. */
void domain_set_paused(struct domain *domain, bool paused);

static inline unsigned domain_id(const struct domain *domain)
{
    return domain - domains + 1;
}

/* Whether a number in a guest's request names that guest. */
static inline bool domain_means_itself(const struct domain *domain, u16 id)
{
    return id == DOMID_SELF || id == domain_id(domain);
}

static inline struct domain *domain_by_id(u64 id)
{
    return id - 1 < domain_count ? &domains[id - 1] : NULL;
}

static inline bool domain_is_alive(const struct domain *domain)
{
    return domain->exists && !domain->preserved;
}

/* Beyond the domain's memory, these give frame 0, which nobody owns, and NULL. */
static inline mfn_t domain_frame(const struct domain *domain, u64 page)
{
    return page < domain->pages
               ? domain->ram[page / CHUNK_FRAMES] * CHUNK_FRAMES + page % CHUNK_FRAMES
               : 0;
}

static inline void *domain_memory(const struct domain *domain, u64 address)
{
    mfn_t mfn = domain_frame(domain, address / PAGE_SIZE);

    return mfn ? (u8 *)window_of(mfn) + address % PAGE_SIZE : NULL;
}

/* Stops all vCPUs, soon. Returns false if the domain was already ending for another reason. */
bool domain_end(struct domain *domain, enum ending ending);

static inline void domain_lock(struct vcpu *self)
{
    mutex_lock(&self->domain->lock, &self->thread);
}

static inline void domain_unlock(struct vcpu *self)
{
    mutex_unlock(&self->domain->lock, &self->thread);
}

static inline struct vcpu *domain_vcpu(const struct domain *domain, u32 id)
{
    return id < domain->vcpu_count ? &domain->vcpus[id] : NULL;
}
