/* Below 2 GiB, so that 32-bit user code can run in place, and far from the null pointer. */
memory_start = 0x40000000;

ENTRY(start)

PHDRS {
    text PT_LOAD FLAGS(5);
    data PT_LOAD FLAGS(6);
    note PT_NOTE FLAGS(4);
}

SECTIONS {
    . = memory_start;
    .text : AT(0) { *(.start) *(.text .text.*) } :text
    .note : { *(.note.Xen) } :text :note
    .rodata : {
        *(.rodata .rodata.*)
        . = ALIGN(8);
        fixups_start = .;
        *(.fixups)
        fixups_end = .;
        hypercalls_start = .;
        *(.hypercalls)
        hypercalls_end = .;
    } :text
    . = ALIGN(4096);
    .data : { *(.data .data.*) } :data
    .bss : { *(.bss .bss.*) *(COMMON) }
    image_end = ALIGN(4096);
    /DISCARD/ : { *(.eh_frame .note.*) }
}
