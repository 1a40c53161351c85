; A PV guest's ways into and out of C code: start of day, traps and callbacks.
%include "guest/lib/entry.inc"

extern memory_start, pv_start, trap_dispatch, boot_stack_top
global start, trap_entries, failsafe_selectors, frame_resume

HC_IRET equ 23

section .note.Xen note alloc align=4
    note 1, dq start
    note 3, dq memory_start
    note 4, dq 0                ; offset of physical addresses
    note 5, db "xen-3.0", 0     ; Xen boots nothing without this version and loader
    note 6, db "Thimble", 0     ; its name, by which the launcher knows that it needs no store
    note 8, db "generic", 0

section .bss
    alignb 8
failsafe_selectors: resq 4

section .text
start:
    mov rsp, [boot_stack_top]
    mov rdi, rsi
    call pv_start

; The hypervisor leaves rcx, r11, [error code], rip, cs, rflags, rsp and ss on the stack.
    align ENTRY_SIZE
trap_entries:
%assign vector 0
%rep TRAP_ENTRIES
    pop rcx
    pop r11
  %if vector == TRAP_FAILSAFE
    jmp failsafe_entry
  %else
    %if !(vector == 8 || (vector >= 10 && vector <= 14) || vector == 17)
    push 0
    %endif
    push vector
    jmp trap_entry
  %endif
    align ENTRY_SIZE
  %assign vector vector + 1
%endrep

failsafe_entry:
    pop qword [failsafe_selectors]
    pop qword [failsafe_selectors + 8]
    pop qword [failsafe_selectors + 16]
    pop qword [failsafe_selectors + 24]
    push 0
    push TRAP_FAILSAFE
trap_entry:
    push_all REGISTERS
    cld
    mov rdi, rsp
    call trap_dispatch
    mov rdi, rsp
frame_resume:
    mov rsp, rdi
    pop_all REGISTERS
    add rsp, 16                 ; vector and error code
    push_all 0, rcx, r11, rax
    mov eax, HC_IRET
    syscall
    ud2
