; A PVH kernel in the manner of a boot loader: ELF32, with its note in a section and in no segment.
; It never leaves 32-bit mode, needs a store, and probes for firmware. A failure is a triple fault.
bits 32

MSR_HYPERCALL_PAGE equ 0x40000000
STUB_SIZE          equ 32
HC_MEMORY_OP       equ 12
HC_CONSOLE_IO      equ 18
HC_SCHED_OP        equ 29
HC_HVM_OP          equ 34
DOMID_SELF         equ 0x7ff0

%macro hypercall 3-4 0
    mov ebx, %2
    mov ecx, %3
    mov edx, %4
    call stubs + %1 * STUB_SIZE
    expect eax, 0
%endmacro

%macro expect 2
    cmp %1, %2
    jne fail
%endmacro

section .note.Xen note noalloc align=4
    dd 4, 4, 18
    db "Xen", 0
    dd _start

section .text
global _start
_start:
    mov esp, stack_top
    mov ecx, MSR_HYPERCALL_PAGE
    mov eax, stubs
    xor edx, edx
    wrmsr

    hypercall HC_HVM_OP, 1, store_port
    expect dword [store_port + 8], 1008
    mov eax, [0xfffffffc]
    expect eax, -1

    ; The first hole is where the memory map ends, even if memory is an odd number of MiB.
    hypercall HC_MEMORY_OP, 9, map_request
    imul esi, [map_request], 20
    mov edi, [ranges + esi - 20]
    add edi, [ranges + esi - 12]
    mov eax, edi
    shr eax, 12
    mov [place_request + 12], eax
    hypercall HC_MEMORY_OP, 7, place_request
    expect dword [edi + 8], 1           ; the store's grant, for domain 0

    hypercall HC_CONSOLE_IO, 0, message_end - message, message
    hypercall HC_SCHED_OP, 2, power_off
fail:
    ud2

section .data
store_port:    dd DOMID_SELF, 2, 0, 0
map_request:   dd 8, ranges
place_request: dd DOMID_SELF, 1, 0, 0   ; the first frame of the grant table
power_off:     dd 0
message:       db "the loader is content", 10
message_end:

section .bss align=4096
stubs:  resb 4096
ranges: resb 8 * 20
        resb 256
stack_top:
