; Leaving C code for user mode, and coming back to it.
%include "guest/lib/entry.inc"

global user_enter, user_leave, user_exit

%define CALLEE_SAVED rbx, rbp, r12, r13, r14, r15

section .text
; user_enter(frame, &stack, enter) calls enter(frame, stack), and returns at user_leave(stack).
user_enter:
    push_all CALLEE_SAVED, rax  ; rax aligns the stack
    mov [rsi], rsp
    mov rsi, rsp
    call rdx
user_leave:
    mov rsp, rdi
    pop_all CALLEE_SAVED, rax
    ret

; Where a function that was started in user mode returns to.
user_exit:
    syscall
    ud2
