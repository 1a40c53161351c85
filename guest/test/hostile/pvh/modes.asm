; A SIPI to odd_start runs one instruction in a mode other than long mode, as `excursion` says.
; Every trap and interrupt leads to the library's start-up, and so back to work.
extern flat_start
global odd_start, excursion

[warning -number-overflow]      ; the linker checks that these addresses fit in 16 bits
%define PHYSICAL(label) (label - 0x40000000)

CR0_PE    equ 1
CR0_PG    equ 1 << 31
CR4_PSE   equ 1 << 4
CR4_PAE   equ 1 << 5
PTE_LARGE equ 0x83
CODE32    equ 8
DATA      equ 16
CODE16    equ 24
SLOT_BITS equ 3

MODE_REAL   equ 0
MODE_16     equ 1
MODE_32     equ 2               ; without paging
MODE_PAGED  equ 3               ; and 4 is with PAE

%macro run_instruction 1        ; bx or ebx
    mov eax, [PHYSICAL(excursion.eax)]
    mov ecx, [PHYSICAL(excursion.ecx)]
    mov edx, [PHYSICAL(excursion.edx)]
    mov edi, 1                  ; a hypercall's command, and a pointer for it
    mov esi, PHYSICAL(stack_top)
    mov ebx, [PHYSICAL(excursion.instruction)]
    shl ebx, SLOT_BITS
    add ebx, PHYSICAL(instructions)
    jmp %1
%endmacro

%macro protect 1                ; the 32-bit label to go on at
    o32 lgdt [PHYSICAL(gdt_register)]
    o32 lidt [PHYSICAL(idt_register)]
    mov eax, cr0
    or al, CR0_PE
    mov cr0, eax
    jmp dword CODE32:PHYSICAL(%1)
%endmacro

%macro slot 1+
    %1
    align 1 << SLOT_BITS, int3
%endmacro

section .bss align=4096
directory: resb 4096            ; with or without PAE, its first entry maps the first 2 MiB

section .start progbits alloc exec align=4096
bits 16
odd_start:
    mov sp, PHYSICAL(stack_top)
    o32 lidt [PHYSICAL(ivt_register)]
    jmp 0:PHYSICAL(.based_at_0)
.based_at_0:
    cmp byte [PHYSICAL(excursion.mode)], MODE_REAL
    je in_16_bits
    protect protected
in_16_bits:
    run_instruction bx
real_trap:
    protect come_back

bits 32
protected:
    mov eax, DATA
    mov ds, eax
    mov ss, eax
    mov esp, PHYSICAL(stack_top)
    mov ebp, [PHYSICAL(excursion.mode)]
    cmp ebp, MODE_32
    je .run
    ja .paged
    jmp CODE16:PHYSICAL(in_16_bits)
.paged:
    mov dword [PHYSICAL(directory)], PTE_LARGE
    mov eax, CR4_PSE
    mov ecx, PHYSICAL(directory)
    cmp ebp, MODE_PAGED
    je .enable
    mov eax, CR4_PAE
    mov ecx, PHYSICAL(pointer_table)
.enable:
    mov cr4, eax
    mov cr3, ecx
    mov eax, cr0
    or eax, CR0_PG
    mov cr0, eax
.run:
    cmp dword [PHYSICAL(excursion.instruction)], (instructions_end - instructions) >> SLOT_BITS
    je make_calls
    run_instruction ebx

; Hypercalls as 32-bit code makes them. Each is a number and a command.
make_calls:
    mov esi, PHYSICAL(calls)
.next:
    movzx eax, byte [esi]
    movzx ebx, byte [esi + 1]
    mov ecx, PHYSICAL(request)
.hypercall:
    times 3 nop                 ; the library writes the instruction here
    add esi, 2
    cmp esi, PHYSICAL(calls_end)
    jb .next
    mov eax, [0xfffffffc]       ; where no device answers

come_back:
    mov eax, DATA
    mov ds, eax
    mov eax, cr0
    and eax, ~CR0_PG
    mov cr0, eax
    jmp flat_start

; These have the same bytes in every mode.
    align 1 << SLOT_BITS
instructions:
    slot cpuid
    slot rdmsr
    slot wrmsr
    slot wrmsr
    slot vmcall
    slot vmmcall
    slot in eax, dx
    slot out 0x80, al
    slot insb
    slot pause
    slot xsetbv
    slot vmrun
    slot rdpmc
    slot int1
    slot db 0xfb, 0x0f, 0xa2    ; sti; cpuid
    slot db 0x0f, 0x20, 0xe0, 0x0f, 0x22, 0xe0  ; mov eax, cr4; mov cr4, eax
    slot hlt
instructions_end:
    slot int3                   ; in 32-bit code, make_calls runs in its place

calls: db 12, 9, 12, 7, 17, 0, 17, 5, 29, 3, 24, 3
calls_end:

gdt: dq 0, 0x00cf9b000000ffff, 0x00cf93000000ffff, 0x00009b000000ffff
gdt_register: dw $ - gdt - 1
    dd PHYSICAL(gdt)
idt_register: dw 8 * 256 - 1
    dd PHYSICAL(idt)
ivt_register: dw 4 * 256 - 1
    dd PHYSICAL(ivt)
    align 8
idt: times 256 dw PHYSICAL(come_back), CODE32, 0x8e00, 0
ivt: times 256 dw PHYSICAL(real_trap), 0

; An emulator is slow to write to a page that has code.
    align 4096
pointer_table: dq PHYSICAL(directory) + 1, 0, 0, 0
excursion:
.mode: dd 0
.instruction: dd 0
.eax: dd 0
.ecx: dd 0
.edx: dd 0
request: dd 4, PHYSICAL(ranges), 0, 0   ; for a memory map; as a placing, it is refused
ranges: times 4 * 20 db 0
    times 256 db 0              ; all vCPUs share this stack, since none returns by it
stack_top:

section .hypercalls progbits alloc align=8
    dq make_calls.hypercall
