/* Saves what a call must keep, and moves to the other stack. */
    .macro leave_stack name
    .global \name
    .type \name, @function
    .align 4
\name:
    addi a1, a1, -32
    s32i a0, a1, 0
    s32i a12, a1, 4
    s32i a13, a1, 8
    s32i a14, a1, 12
    s32i a15, a1, 16
    s32i a1, a2, 0
    mov a1, a3
    .endm

    .text
/* void start_stack(void **from, void *top, void (*run)(void)): by a call, as the Arduino core does it. The
 * emulator then knows the way back for a yield, and charges the wait to the sketch. */
    leave_stack start_stack
    callx0 a4
    .size start_stack, . - start_stack

/* void switch_stacks(void **from, void *to) */
    leave_stack switch_stacks
    l32i a0, a1, 0
    l32i a12, a1, 4
    l32i a13, a1, 8
    l32i a14, a1, 12
    l32i a15, a1, 16
    addi a1, a1, 32
    ret
    .size switch_stacks, . - switch_stacks
