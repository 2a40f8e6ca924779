/* void switch_stacks(void **from, void *to): saves what a call must keep, and resumes the other stack. */
    .text
    .global switch_stacks
    .type switch_stacks, @function
    .align 4
switch_stacks:
    addi a1, a1, -32
    s32i a0, a1, 0
    s32i a12, a1, 4
    s32i a13, a1, 8
    s32i a14, a1, 12
    s32i a15, a1, 16
    s32i a1, a2, 0
    mov a1, a3
    l32i a0, a1, 0
    l32i a12, a1, 4
    l32i a13, a1, 8
    l32i a14, a1, 12
    l32i a15, a1, 16
    addi a1, a1, 32
    ret
    .size switch_stacks, . - switch_stacks
