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

; The lower part of struct registers, from its top down.
%define SAVED r15, r14, r13, r12, r11, r10, r9, r8, rdi, rsi, rbp, rbx, rdx, rcx, rax

; `pop_all` undoes `push_all` of the same list.
%macro push_all 1-*
    %rep %0
        push %1
        %rotate 1
    %endrep
%endmacro

%macro pop_all 1-*
    %rep %0
        %rotate -1
        pop %1
    %endrep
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
