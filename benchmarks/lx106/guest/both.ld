/* Memories that both QEMU's lx106 and an ESP8266 have. The ESP8266 reads constants from data RAM. */
ENTRY(main)
SECTIONS {
    .reset 0x50000000 : { KEEP(*(.reset)) }
    .text 0x40200000 : { *(.literal* .text*) }

    .data 0x3ffe8000 : { *(.rodata* .data* .bss*) }
    .stacks ALIGN(16) (NOLOAD) : {
        main_stack = .;
        . += 4K;
        main_stack_top = .;
        tls_stack = .;
        . += 8K;
        tls_stack_top = .;
    }
}
