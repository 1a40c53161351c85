/* Requests that must be refused whatever has gone before. One that is not is reported. */
#include "guest/test/hostile/pv/attack.h"

void trespass(void)
{
    u64 foreign = foreign_frame() << PAGE_SHIFT, root = machine_address(kernel_root());
    u64 secret = hypervisor_address();
    u8 *window = SHARED_AREA + slot() * PAGE_SIZE;

    switch (below(10)) {
    case 0:
        FORBIDDEN(hypercall(HC_UPDATE_VA_MAPPING, window, foreign | PTE_PRESENT));
        break;
    case 1:
        FORBIDDEN(hypercall(HC_UPDATE_VA_MAPPING, window, root | PTE_DATA));
        break;
    case 2:
        FORBIDDEN(mmu_update(foreign | below(3), 0));
        break;
    case 3:
        FORBIDDEN(mmu_update(root + (256 + below(16)) * sizeof(u64), some_entry(4)));
        break;
    case 4:
        FORBIDDEN(hypercall(HC_UPDATE_DESCRIPTOR, one_in(2) ? foreign : root + 16, 0));
        break;
    case 5:
        FORBIDDEN(hypercall(HC_XEN_VERSION, VERSION_EXTRA, secret));
        break;
    case 6:
        FORBIDDEN(hypercall(HC_CONSOLE_IO, CONSOLE_WRITE, 1, secret));
        break;
    case 8:
        FORBIDDEN(mmuext(MMUEXT_CLEAR_PAGE, ONE_OF(foreign, root) >> PAGE_SHIFT, 0));
        FORBIDDEN(mmuext(MMUEXT_COPY_PAGE, mfn_of(pool_page(ROLE_DATA)), foreign >> PAGE_SHIFT));
        break;
    case 7:
        expect_refusal(try_read((void *)secret).vector != TRAP_NONE, "read the hypervisor");
        break;
    default:
        expect_refusal(try_write((void *)secret, 0).vector != TRAP_NONE, "wrote the hypervisor");
    }
}
