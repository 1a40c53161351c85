#include "kernel/domain/queries.h"
#include "kernel/domain/copy.h"
#include "kernel/lib/format.h"

#define LONGEST_TEXT 1024

/* Each fills a field of fixed size. Xen, too, may keep its build and its options from a guest. */
static const struct {
    u16 size;
    const char *text;
} texts[] = {
    [VERSION_EXTRA] = {16, "-thimble"},
    [VERSION_COMPILER] = {144, ""},
    [VERSION_CAPABILITIES] = {LONGEST_TEXT, "xen-3.0-x86_64"},
    [VERSION_CHANGESET] = {64, ""},
    [VERSION_HANDLE] = {16, ""},
    [VERSION_COMMAND_LINE] = {LONGEST_TEXT, ""},
};

static NOINLINE long give_text(struct vcpu *self, u32 command, u64 argument)
{
    char field[LONGEST_TEXT] = {0};

    if (command >= COUNT_OF(texts) || !texts[command].size)
        return -E_NOSYS;
    format(field, sizeof(field), "%s", texts[command].text);
    return self->domain->kind->copy_out(argument, field, texts[command].size) ? 0 : -E_FAULT;
}

static NOINLINE long give_features(struct vcpu *self, u64 argument)
{
    struct feature_request request;

    if (!COPY_IN(self, request, argument))
        return -E_FAULT;
    if (request.index)
        return -E_INVAL;
    request.bits = self->domain->kind->features;
    return COPY_OUT(self, argument, request) ? 0 : -E_FAULT;
}

static NOINLINE long give_reserved_start(struct vcpu *self, u64 argument)
{
    u64 start = self->domain->kind->reserved_start;

    return COPY_OUT(self, argument, start) ? 0 : -E_FAULT;
}

long query_version(struct vcpu *self, u32 command, u64 argument)
{
    if (likely(command == VERSION_NUMBER))
        return XEN_VERSION;
    if (command == VERSION_FEATURES)
        return give_features(self, argument);
    if (command == VERSION_RESERVED_START)
        return give_reserved_start(self, argument);
    if (command == VERSION_PAGE_SIZE)
        return argument ? -E_INVAL : (long)PAGE_SIZE;
    return give_text(self, command, argument);
}

/* A guest has all its memory from the start, and keeps it. */
long query_memory(struct vcpu *self, u32 command, u64 argument)
{
    u16 id;

    if (command != MEMORY_CURRENT && command != MEMORY_MAXIMUM && command != MEMORY_LAST_PAGE)
        return -E_NOSYS;
    if (!COPY_IN(self, id, argument))
        return -E_FAULT;
    if (!domain_means_itself(self->domain, id))
        return -E_PERM;
    return (long)self->domain->pages - (command == MEMORY_LAST_PAGE);
}

long query_give_map(struct vcpu *self, u64 argument, struct map_request request,
                    const struct e820_range *ranges, u32 count)
{
    count = MIN(count, request.count);
    if (!self->domain->kind->copy_out(request.ranges, ranges, count * sizeof(*ranges)))
        return -E_FAULT;
    return COPY_OUT(self, argument, count) ? 0 : -E_FAULT;
}
