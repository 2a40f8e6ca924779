/* Debian's C library makes only near calls, which do not reach the ROM from the flash. */
    .macro in_rom name, address
    .literal_position
    .global \name
    .type \name, @function
    .align 4
\name:
    movi a9, \address
    jx a9
    .size \name, . - \name
    .endm

    .text
    in_rom __udivsi3, 0x4000e21c
    in_rom __umodsi3, 0x4000e268
