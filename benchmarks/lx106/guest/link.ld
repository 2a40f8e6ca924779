/* The memories of QEMU's lx106. Each section from .rsa to .core_ram is a line of the size report. */
ENTRY(main)
SECTIONS {
    .reset 0x50000000 : { KEEP(*(.reset)) }

    . = 0x40100000;
    .rsa : { *libbearssl.a:*rsa*.o(.text* .rodata*) }
    .ecc : { *libbearssl.a:ec*.o(.text* .rodata*) *libbearssl.a:*_ec.o(.text* .rodata*) }
    .bearssl : { *libbearssl.a:*(.text* .rodata*) }
    .core : { core_*.o(.text* .rodata*) }
    .text : { *(.literal* .text* .rodata*) }

    . = 0x3ffc0000;
    .core_ram : { core_*.o(.data* .bss*) }
    .data : { *(.data* .bss*) }
    .stacks ALIGN(16) (NOLOAD) : {
        main_stack = .;
        . += 16K;
        main_stack_top = .;
        tls_stack = .;
        . += 16K;
        tls_stack_top = .;
    }
}
