/* The memories of an ESP8266, as the Arduino core uses them. QEMU's lx106 has memory there too. */
ENTRY(app_entry)
SECTIONS {
    .reset 0x50000000 : { KEEP(*(.reset)) } /* only a program for QEMU has one */

    .iram 0x40100000 : { *(.iram*) }
    .text 0x40201010 : { *(.literal* .text* .irom*) }

    .data 0x3ffe8000 : { *(.data* .rodata*) }
    .bss ALIGN(16) (NOLOAD) : {
        _bss_start = .;
        *(.bss* COMMON)
        . = ALIGN(16);
        _bss_end = .;
    }
    .noinit (NOLOAD) : { *(.noinit*) }
    _heap_start = ALIGN(16);
}

/* The mask ROM */
PROVIDE(ets_task = 0x40000dd0);
PROVIDE(ets_post = 0x40000e24);
PROVIDE(ets_intr_lock = 0x40000f74);
PROVIDE(ets_intr_unlock = 0x40000f80);
PROVIDE(ets_isr_attach = 0x40000f88);
PROVIDE(ets_isr_mask = 0x40000f98);
PROVIDE(ets_isr_unmask = 0x40000fa8);
PROVIDE(_xtos_set_exception_handler = 0x40000454);
PROVIDE(ets_delay_us = 0x40002ecc);
PROVIDE(ets_get_cpu_frequency = 0x40002f0c);
PROVIDE(ets_wdt_disable = 0x400030f0);
PROVIDE(software_reset = 0x4000264c);
PROVIDE(ets_printf = 0x400024cc);
PROVIDE(ets_vprintf = 0x40001f00);
PROVIDE(ets_putc = 0x40002be8);
PROVIDE(ets_install_putc1 = 0x4000242c);
PROVIDE(uart_div_modify = 0x400039d8);
PROVIDE(gpio_output_set = 0x40004cd0);
PROVIDE(gpio_input_get = 0x40004cf0);
PROVIDE(SPIRead = 0x40004b1c);
PROVIDE(SPIWrite = 0x40004a4c);
PROVIDE(SPIEraseSector = 0x40004a00);
PROVIDE(MD5Init = 0x40009818);
PROVIDE(MD5Update = 0x40009834);
PROVIDE(MD5Final = 0x40009900);
PROVIDE(SHA1Init = 0x4000b584);
PROVIDE(SHA1Update = 0x4000b5a8);
PROVIDE(SHA1Final = 0x4000b648);
PROVIDE(aes_unwrap = 0x40009410);
PROVIDE(rand = 0x40000600);
PROVIDE(srand = 0x400005f0);
PROVIDE(memcpy = 0x4000df48);
PROVIDE(memmove = 0x4000e04c);
PROVIDE(memset = 0x4000e190);
PROVIDE(memcmp = 0x4000dea8);
PROVIDE(bzero = 0x4000de84);
PROVIDE(strcmp = 0x4000bdc8);
PROVIDE(strncmp = 0x4000bfa8);
PROVIDE(strlen = 0x4000bf4c);
PROVIDE(strcpy = 0x4000bec8);
PROVIDE(strncpy = 0x4000c0a0);
PROVIDE(strstr = 0x4000e1e0);
PROVIDE(__udivsi3 = 0x4000e21c);
PROVIDE(__umodsi3 = 0x4000e268);
PROVIDE(__divsi3 = 0x4000dc88);
PROVIDE(__udivdi3 = 0x4000d310);
PROVIDE(__umoddi3 = 0x4000d770);
PROVIDE(__divdi3 = 0x4000ce60);
PROVIDE(__muldi3 = 0x40000650);
PROVIDE(__umulsidi3 = 0x4000dcf0);
PROVIDE(__addsf3 = 0x4000c180);
PROVIDE(__subsf3 = 0x4000c268);
PROVIDE(__mulsf3 = 0x4000c3dc);
PROVIDE(__adddf3 = 0x4000c538);
PROVIDE(__subdf3 = 0x4000c688);
PROVIDE(__muldf3 = 0x4000c8f0);
PROVIDE(__divdf3 = 0x4000cb94);
PROVIDE(__extendsfdf2 = 0x4000cdfc);
PROVIDE(__truncdfsf2 = 0x4000cd5c);
PROVIDE(__fixdfsi = 0x4000ccb8);
PROVIDE(__fixunsdfsi = 0x4000cd00);
PROVIDE(__fixunssfsi = 0x4000c4c4);
PROVIDE(__floatsisf = 0x4000e2ac);
PROVIDE(__floatunsisf = 0x4000e2a4);
PROVIDE(__floatsidf = 0x4000e2f0);
PROVIDE(__floatunsidf = 0x4000e2e8);
PROVIDE(flashchip = 0x3fffc714);
