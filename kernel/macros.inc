; What the hypervisor's assembly files share.
;
; They may use any constant of the C headers that has an underscore in its name, and
; at.STRUCT.FIELD for an offset. boot/CMakeLists.txt finds those names and defines them.
%include "offsets.inc"

bits 64
default rel

section .note.GNU-stack noalloc noexec nowrite
section .fixups alloc noexec nowrite align=4
section .smap_sites alloc noexec nowrite align=4
section .text

; The lower part of struct registers.
%macro push_registers 0
    push r15
    push r14
    push r13
    push r12
    push r11
    push r10
    push r9
    push r8
    push rdi
    push rsi
    push rbp
    push rbx
    push rdx
    push rcx
    push rax
%endmacro

%macro pop_registers 0
    pop rax
    pop rcx
    pop rdx
    pop rbx
    pop rbp
    pop rsi
    pop rdi
    pop r8
    pop r9
    pop r10
    pop r11
    pop r12
    pop r13
    pop r14
    pop r15
%endmacro

; As IF_SMAP in kernel/trap.h.
%macro if_smap 1
%%site: %1
    [section .smap_sites]
    dd %%site - $
    __?SECT?__
%endmacro

; As MAY_FAULT in kernel/trap.h, around instructions that do not set the carry flag.
%macro may_fault 0
    %push may_fault
    clc
%$start:
%endmacro

%macro end_may_fault 0
%$end:
    [section .fixups]
    dd %$start - $
    dd %$end - $
    __?SECT?__
    %pop
%endmacro
