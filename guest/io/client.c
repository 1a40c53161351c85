#include "guest/io/client.h"
#include "guest/io/machine.h"
#include "kernel/lib/format.h"

bool backend_get(const struct backend *backend, const char *name, u32 *number)
{
    return store_get_number(&backend->client->store, backend->front, name, number);
}

bool backend_get_flag(const struct backend *backend, const char *name)
{
    u32 number;

    return backend_get(backend, name, &number) && number;
}

bool backend_get_link(struct backend *backend, const char *name, unsigned *link)
{
    u32 port;

    if (!backend_get(backend, name, &port) || port <= STORE_PORT || port >= LINK_PORT + LINKS)
        return false;
    *link = port - LINK_PORT;
    backend->client->links[*link] = backend;
    return true;
}

static void set_state(struct backend *backend, enum bus_state state)
{
    if (backend_is_connected(backend) && backend->ops->disconnect)
        backend->ops->disconnect(backend);
    backend->state = state;
    backend->wanted = false;
    PUT_BACK(backend, "state", "%u", state);
    job_wake(&backend->client->job); /* for the watches */
}

/* A front end that closes waits to be echoed. One that then starts again is another driver's. */
static void follow_front(struct backend *backend)
{
    u32 front;

    if (!backend_get(backend, "state", &front))
        return;
    if (front == BUS_STARTING) {
        set_state(backend, BUS_WAITING);
    } else if (front == BUS_CLOSING || front == BUS_CLOSED) {
        set_state(backend, front);
    } else if ((front == BUS_READY || front == BUS_CONNECTED) && backend->state == BUS_WAITING) {
        backend->wanted = true;
        job_wake(&backend->job);
    }
}

static void run_backend(struct job *job)
{
    struct backend *backend = CONTAINER_OF(job, struct backend, job);
    bool signalled = backend->signalled;

    backend->signalled = false;
    backend->ops->serve(backend, signalled);
    if (backend->wanted && backend->in_flight) {
        job_wake_later(job);
    } else if (backend->wanted) {
        set_state(backend, backend->ops->connect(backend) ? BUS_CONNECTED : BUS_CLOSING);
        job_wake(job);
    }
}

void backend_init(struct backend *backend, const struct backend_ops *ops, struct client *client,
                  const struct record *record)
{
    struct backend **end = &client->backends;

    *backend = (struct backend){.job.run = run_backend,
                                .ops = ops,
                                .record = record,
                                .client = client,
                                .state = BUS_CLOSED};
    format(backend->front, sizeof(backend->front), "device/%s/%u", ops->kind, record->number);
    format(backend->back, sizeof(backend->back), "/local/domain/%u/backend/%s/%u/%u", DOMID_IO,
           ops->kind, record->domain, record->number);
    while (*end)
        end = &(*end)->next;
    *end = backend;
}

#define for_each_backend(b, client) for (struct backend *b = (client)->backends; b; (b) = (b)->next)

static void key_written(struct store_wire *wire, const struct path *path)
{
    struct client *client = CONTAINER_OF(wire, struct client, wire);
    char state[STORE_PATH_SIZE];

    for_each_backend (backend, client) {
        format(state, sizeof(state), "%s/%s/state", client->store.home, backend->front);
        if (!strcmp(state, path->text))
            follow_front(backend);
    }
}

static void describe(struct client *client)
{
    struct store *store = &client->store;
    char folder[16];

    store_reset(store, client->record->domain);
    store_put(store, store->home, "name", "%s", client->record->name);
    store_put(store, store->home, "domid", "%u", client->record->domain);
    store_put(store, "control", "shutdown", "%s", "");
    store_put(store, store->home, "device", "%s", "");
    for (unsigned vcpu = 0; vcpu < client->record->number; vcpu++) {
        format(folder, sizeof(folder), "cpu/%u", vcpu);
        store_put(store, folder, "availability", "online");
    }
    for_each_backend (backend, client) {
        PUT_FRONT(backend, "backend", "%s", backend->back);
        PUT_FRONT(backend, "backend-id", "%u", DOMID_IO);
        PUT_FRONT(backend, "state", "%u", BUS_STARTING);
        backend->ops->describe(backend);
        set_state(backend, BUS_WAITING);
    }
}

static void tell_to_stop(struct client *client)
{
    struct path path;

    client->told_to_stop = true;
    store_put(&client->store, "control", "shutdown", "poweroff");
    if (!store_path(&client->store, &path, "control/shutdown") ||
        !store_is_watched(&client->store, &path))
        io_hypercall(IO_DISMISS, client->record->domain, 0);
}

static void follow_life(struct client *client)
{
    i64 answer = io_hypercall(IO_STATE, client->record->domain, 0);
    enum client_state state = answer & ~CLIENT_ASKED_TO_STOP;

    ASSERT(answer >= 0);
    if (client->attached && state != CLIENT_ATTACHED) {
        client->attached = false;
        for_each_backend (backend, client)
            set_state(backend, BUS_CLOSED);
    }
    if (state == CLIENT_NEW && !io_hypercall(IO_ATTACH, client->record->domain, 0)) {
        client->attached = true;
        store_wire_reset(&client->wire);
        describe(client);
    }
    if (client->attached && (answer & CLIENT_ASKED_TO_STOP) && !client->told_to_stop)
        tell_to_stop(client);
}

/* The hypervisor, too, sends on the store's link: when the guest begins, ends or is to stop. */
static void run_client(struct job *job)
{
    struct client *client = CONTAINER_OF(job, struct client, job);

    follow_life(client);
    if (client->attached && store_wire_serve(&client->wire))
        job_wake(job);
}

struct client *client_create(const struct record *record)
{
    struct client *client = NEW(struct client);

    client->job.run = run_client;
    client->record = record;
    client->wire.store = &client->store;
    client->wire.domain = record->domain;
    client->wire.written = key_written;
    job_wake(&client->job);
    return client;
}

void client_signal(struct client *client, unsigned link)
{
    struct backend *backend = client->links[link];

    if (link == STORE_LINK) {
        job_wake(&client->job);
    } else if (backend) {
        backend->signalled = true;
        job_wake(&backend->job);
    }
}
