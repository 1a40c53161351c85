; A PVH vCPU's way to long mode (Intel SDM volume 3, section 10.8.5). The first starts in 32-bit
; code, and the others in real mode. guest.ld puts this section first, within its reach.
%include "guest/lib/entry.inc"

extern pvh_start, pvh_start_other, boot_stack_top, stack_spacing
global real_mode_start, flat_start

MEMORY_START equ 0x40000000     ; follows guest.ld
LARGE_PAGE   equ 1 << 21
PTE_TABLE    equ 0x03
PTE_LARGE    equ 0x83
CR0_PROTECTED equ 0x11          ; PE, ET
CR0_PAGED    equ 0x80010033     ; and MP, NE, WP, PG
CR4_USUAL    equ 0x620          ; PAE, OSFXSR, OSXMMEXCPT
EFER_USUAL   equ 0x901          ; SCE, LME, NXE
MSR_EFER     equ 0xc0000080
MSR_APIC_ID  equ 0x802

%define PHYSICAL(label) (label - MEMORY_START)

section .note.Xen note alloc align=4
    note 18, dq PHYSICAL(flat_start)

; These map the first GiB twice: where it is, and at MEMORY_START.
section .bss align=4096
l4: resq 512
l3: resq 512
l2: resq 512

section .start progbits alloc exec align=4096
bits 16
real_mode_start:
    o32 lgdt [cs:gdt_register - $$]
    mov eax, CR0_PROTECTED
    mov cr0, eax
    jmp dword gdt.code32 - gdt:PHYSICAL(enable_paging)

bits 32
flat_start:                    ; for vCPU 0, ebx points to the start info
    mov dword [PHYSICAL(l4)], PHYSICAL(l3) + PTE_TABLE
    mov dword [PHYSICAL(l3)], PHYSICAL(l2) + PTE_TABLE
    mov dword [PHYSICAL(l3) + 8 * (MEMORY_START >> 30)], PHYSICAL(l2) + PTE_TABLE
    mov eax, PTE_LARGE
    xor ecx, ecx
.next_entry:
    mov [PHYSICAL(l2) + 8 * ecx], eax
    add eax, LARGE_PAGE
    inc ecx
    cmp ecx, 512
    jb .next_entry
    lgdt [PHYSICAL(gdt_register)]
enable_paging:
    mov eax, CR4_USUAL
    mov cr4, eax
    mov eax, PHYSICAL(l4)
    mov cr3, eax
    mov ecx, MSR_EFER
    mov eax, EFER_USUAL
    xor edx, edx
    wrmsr
    mov eax, CR0_PAGED
    mov cr0, eax
    jmp gdt.code64 - gdt:long_mode

bits 64
long_mode:
    xor eax, eax
    mov ds, eax
    mov es, eax
    mov fs, eax
    mov gs, eax
    mov ecx, MSR_APIC_ID
    rdmsr
    imul rax, [stack_spacing]
    mov rsp, [boot_stack_top]
    add rsp, rax
    test rax, rax
    jnz .other
    lea edi, [rbx + MEMORY_START]
    call pvh_start
.other:
    call pvh_start_other

    align 8, db 0
gdt:
    dq 0
.code32: dq 0x00cf9b000000ffff
.code64: dq 0x00af9b000000ffff
gdt_register:
    dw $ - gdt - 1
    dd PHYSICAL(gdt)
