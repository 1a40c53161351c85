; void backtrace_capture(struct registers *)
%include "kernel/macros.inc"

global backtrace_capture

backtrace_capture:
    push 0
    mov [rsp], ss
    push rsp
    pushfq
    add qword [rsp + 8], 16 ; past ss and the return address
    push 0
    mov [rsp], cs
    push qword [rsp + 32]
    push 0
    push 0
    push_all SAVED
    mov rsi, rsp
    mov ecx, REGISTERS_SIZE
    rep movsb
    add rsp, REGISTERS_SIZE
    ret
