/* QEMU starts at the reset vector whatever the file says, with memory zeroed. */
    .section .reset, "ax"
    j       1f
    .literal_position
1:  movi    a1, main_stack_top
    movi    a0, main
    jx      a0

    .text
    .global simcall, ticks, ticks_of_instructions, call_on_stack

    .align  4
simcall:
    simcall
    ret

    .align  4
ticks:
    rsr     a2, ccount
    ret

    .align  4
ticks_of_instructions:
    rsr     a3, ccount
1:  addi    a2, a2, -2
    bnez    a2, 1b
    rsr     a2, ccount
    sub     a2, a2, a3
    ret

    .align  4
call_on_stack:
    addi    a3, a3, -16
    s32i    a0, a3, 0
    s32i    a1, a3, 4
    mov     a1, a3
    callx0  a2
    l32i    a0, a1, 0
    l32i    a1, a1, 4
    ret
