/* Xen's interface: what a PVH guest has beyond the hypercalls of every guest. */
#include "kernel/domain/copy.h"
#include "kernel/domain/event.h"
#include "kernel/domain/hypercall.h"
#include "kernel/pvh/access.h"
#include "kernel/pvh/backend.h"
#include "kernel/pvh/interface.h"
#include "kernel/pvh/memory.h"
#include "kernel/pvh/opcodes.h"
#include "kernel/pvh/wait.h"

#define HYPERCALL_STUB_SIZE 32

/* No interrupt line leads anywhere, so of the three kinds of callback only a vector has effect. */
static long set_parameter(struct pvh_machine *machine, struct parameter_request request)
{
    bool is_vector = request.value - CALLBACK_BY_VECTOR <= UINT8_MAX;

    if (request.index != PARAMETER_CALLBACK)
        return -E_INVAL;
    WRITE_ONCE(machine->callback, request.value);
    WRITE_ONCE(machine->callback_vector, is_vector ? (u8)request.value : 0);
    return 0;
}

static long get_parameter(struct pvh_vcpu *pvh, struct parameter_request request, u64 argument)
{
    bool is_client = pvh->vcpu->domain->io == IO_CLIENT;

    if (request.index == PARAMETER_CALLBACK)
        request.value = READ_ONCE(pvh->machine->callback);
    else if (request.index == PARAMETER_CONSOLE_PAGE)
        request.value = pvh->machine->console_page;
    else if (request.index == PARAMETER_CONSOLE_PORT)
        request.value = CONSOLE_PORT;
    else if (request.index == PARAMETER_STORE_PAGE && is_client)
        request.value = pvh->machine->store_page;
    else if (request.index == PARAMETER_STORE_PORT && is_client)
        request.value = STORE_PORT;
    else
        return -E_INVAL;
    return COPY_OUT(pvh->vcpu, argument, request) ? 0 : -E_FAULT;
}

static long set_upcall_vector(struct vcpu *self, u64 argument)
{
    struct upcall_request request;

    if (!COPY_IN(self, request, argument))
        return -E_FAULT;
    if (request.vector < LOWEST_UPCALL_VECTOR)
        return -E_INVAL;

    struct vcpu *vcpu = domain_vcpu(self->domain, request.vcpu);
    if (!vcpu)
        return -E_NOENT;
    __atomic_store_n(&((struct pvh_vcpu *)vcpu->context)->upcall_vector, request.vector,
                     __ATOMIC_SEQ_CST);
    thread_wake(&vcpu->thread); /* an event may be pending already */
    return 0;
}

static NOINLINE long hvm_op(struct pvh_vcpu *pvh, u32 command, u64 argument)
{
    struct parameter_request request;

    if (command == HVM_SET_UPCALL)
        return set_upcall_vector(pvh->vcpu, argument);
    if (command != HVM_SET && command != HVM_GET)
        return -E_NOSYS;
    if (!COPY_IN(pvh->vcpu, request, argument))
        return -E_FAULT;
    return command == HVM_SET ? set_parameter(pvh->machine, request)
                              : get_parameter(pvh, request, argument);
}

/* The vCPU that goes down may have been the last that could kick the others. */
static NOINLINE long take_down(struct vcpu *self, u64 id)
{
    long result = vcpu_hypercall(self, HC_VCPU_OP, VCPU_DOWN, id, 0);

    domain_lock(self);
    pvh_end_if_halted(self);
    domain_unlock(self);
    return result;
}

static inline long call(struct pvh_vcpu *pvh, u64 number, u64 a, u64 b, u64 c)
{
    if (number == HC_MEMORY_OP)
        return pvh_memory_op(pvh, a, b, pvh->efer & EFER_LMA);
    if (number == HC_HVM_OP)
        return hvm_op(pvh, a, b);
    if (number == HC_VCPU_OP && (u32)a == VCPU_DOWN)
        return take_down(pvh->vcpu, b);
    return vcpu_hypercall(pvh->vcpu, number, a, b, c);
}

static NOINLINE long multicall(struct pvh_vcpu *pvh, u64 list, u32 count)
{
    for (; count && vcpu_preempt_point(pvh->vcpu); count--, list += sizeof(struct multicall)) {
        struct multicall item;

        if (!COPY_IN(pvh->vcpu, item, list))
            return -E_FAULT;
        item.result = item.number == HC_MULTICALL ? -E_INVAL
                                                  : call(pvh, item.number, item.arguments[0],
                                                         item.arguments[1], item.arguments[2]);
        if (!COPY_OUT(pvh->vcpu, list + offsetof(struct multicall, result), item.result))
            return -E_FAULT;
    }
    return 0;
}

/* Boot loaders stay outside long mode. They get the calls whose structures we can read there. */
static NOINLINE long call_from_32_bits(struct pvh_vcpu *pvh, u32 number, u32 a, u32 b, u32 c)
{
    bool is_known = number == HC_MEMORY_OP || number == HC_HVM_OP || number == HC_CONSOLE_IO ||
                    number == HC_EVENT_CHANNEL_OP || (number == HC_SCHED_OP && a != SCHED_POLL) ||
                    (number == HC_XEN_VERSION && a != VERSION_RESERVED_START);

    return is_known ? call(pvh, number, a, b, c) : -E_NOSYS;
}

static long hypercall(struct pvh_vcpu *pvh)
{
    const struct registers *r = &pvh->registers;

    if (unlikely(!(pvh->efer & EFER_LMA)))
        return call_from_32_bits(pvh, r->rax, r->rbx, r->rcx, r->rdx);
    if (unlikely(r->rax == HC_MULTICALL))
        return multicall(pvh, r->rdi, r->rsi);
    return call(pvh, r->rax, r->rdi, r->rsi, r->rdx);
}

/* A stub for each hypercall spares the guest from knowing which vendor's instruction to use. */
static bool fill_hypercall_page(const struct domain *domain, u64 address)
{
    struct PACKED {
        u8 mov_to_eax;
        u32 number;
        u8 hypercall[HYPERCALL_LENGTH];
        u8 ret;
    } stub = {.mov_to_eax = OPCODE_MOV_TO_EAX, .ret = OPCODE_RET};

    if (address % PAGE_SIZE)
        return false;
    memcpy(stub.hypercall, pvh_backend->hypercall, sizeof(stub.hypercall));
    for (; stub.number < PAGE_SIZE / HYPERCALL_STUB_SIZE; stub.number++)
        if (!pvh_write_physical(domain, address + stub.number * HYPERCALL_STUB_SIZE, &stub,
                                sizeof(stub)))
            return false;
    return true;
}

/* A write to an unknown MSR is dropped, because kernels expect every MSR of their CPU's model. */
static bool set_msr(struct pvh_vcpu *pvh, u32 msr, u64 value)
{
    return msr != MSR_HYPERCALL_PAGE || fill_hypercall_page(pvh->vcpu->domain, value);
}

/* A halt with interrupts off takes the vCPU down, because Xen has no kick that could end it. */
static void halt(struct pvh_vcpu *pvh)
{
    if (pvh->registers.rflags & FLAG_IF) {
        pvh_halt(pvh);
        return;
    }
    domain_lock(pvh->vcpu);
    if (!READ_ONCE(pvh->start))
        vcpu_take_down(pvh->vcpu);
    domain_unlock(pvh->vcpu);
}

static const struct pvh_device *const devices[] = {
    &pvh_sleep_control,
    &pvh_reset_control,
    &pvh_keyboard_controller,
    NULL,
};

const struct pvh_interface pvh_xen = {
    .signature = XEN_SIGNATURE,
    .last_leaf = CPUID_XEN_HYPERCALLS,
    .leaves = {{.eax = XEN_VERSION}, {.eax = 1, .ebx = MSR_HYPERCALL_PAGE}},
    .hypercall = hypercall,
    .write_msr = set_msr,
    .halt = halt,
    .devices = devices,
};
