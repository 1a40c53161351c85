; A small kernel with each kind of segment and note.
BASE equ 0xffffffff80000000

%macro program_header 5 ; type, offset, address, size in the file, size in memory
    dd %1, 0
    dq %2, 0, %3, %4, %5, 0
%endmacro

%macro note 2
    dd 4, 8, %1
    db "Xen", 0
    dq %2
%endmacro

    db 0x7f, "ELF", 2, 1, 1
    align 16, db 0
    dw 2, 62
    dd 1
    dq BASE + 0x1000, headers, 0
    dd 0
    dw 64, 56, 5, 0, 0, 0
headers:
    program_header 1, text, 0x101000, 8, 0x2000
    program_header 1, 0, 0x103000, 0, 0x100
    program_header 1, 0, 0x104000, 16, 16
    program_header 4, notes, 0, more - notes, 0
    program_header 4, more, 0, text - more, 0
notes:
    note 1, BASE + 0x1000 ; the entry point
    note 2, BASE + 0x2000 ; the hypercall page
more:
    note 3, BASE          ; the virtual base
    note 4, 0x100000      ; the offset of physical addresses
    note 18, 0x101000     ; the entry point as PVH
text:
    dq 0
    dq 5000               ; for the fuzzer: the ramdisk's bytes
    dd 31                 ; and memory's MiB, less one
