; What the assembly files of both kinds share.
default rel

TRAP_EVENT     equ 256          ; these follow trap.h
TRAP_FAILSAFE  equ 257
TRAP_SYSCALL   equ 258
TRAP_SYSCALL32 equ 263
TRAP_ENTRIES   equ 264
ENTRY_SIZE     equ 16

%define REGISTERS rdi, rsi, rdx, rcx, rax, r8, r9, r10, r11, rbx, rbp, r12, r13, r14, r15

%macro note 2+                  ; type, contents
    dd 4, %%end - %%contents, %1
    db "Xen", 0
%%contents:
    %2
%%end:
    align 4, db 0
%endmacro

%macro push_all 1-*
  %rep %0
    push %1
    %rotate 1
  %endrep
%endmacro

%macro pop_all 1-*              ; undoes a push_all of the same list
  %rep %0
    %rotate -1
    pop %1
  %endrep
%endmacro
