/* An ESP8266's memories, and the functions of its ROM that the sensor calls. */
MEMORY {
    data_ram : ORIGIN = 0x3ffe8000, LENGTH = 0x14000
    code_ram : ORIGIN = 0x40100000, LENGTH = 0x8000
    flash : ORIGIN = 0x40201010, LENGTH = 0xfe000
}
ENTRY(call_user_start)
SECTIONS {
    .text : { KEEP(*sdk.o(.literal* .text*)) } > code_ram
    .irom0.text : { KEEP(*(.literal.called_by_sdk .text.called_by_sdk)) *(.literal* .text*) } > flash
    .data : { *(.data* .rodata*) } > data_ram
    .bss (NOLOAD) : ALIGN(16) { _bss_start = .; *(.bss* COMMON) . = ALIGN(16); _bss_end = .; } > data_ram
    heap_start = _bss_end;
    heap_end = ORIGIN(data_ram) + LENGTH(data_ram);
}
ets_task = 0x40000dd0;
ets_post = 0x40000e24;
memcpy = 0x4000df48;
memmove = 0x4000e04c;
memset = 0x4000e190;
memcmp = 0x4000dea8;
__divsi3 = 0x4000dc88;
__muldi3 = 0x40000650;
__umulsidi3 = 0x4000dcf0;
__udivdi3 = 0x4000d310;
__umoddi3 = 0x4000d770;
__adddf3 = 0x4000c538;
__subdf3 = 0x4000c688;
__muldf3 = 0x4000c8f0;
__divdf3 = 0x4000cb94;
__fixdfsi = 0x4000ccb8;
__floatsidf = 0x4000e2f0;
