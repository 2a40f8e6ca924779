/* Changes of stack, and the functions that the bare chip has stand-ins for. */
    .macro function name
    .global \name
    .type   \name, @function
    .align  4
\name:
    .endm

    .macro save_on_stack
    addi    a1, a1, -32
    s32i    a0, a1, 0
    s32i    a12, a1, 4
    s32i    a13, a1, 8
    s32i    a14, a1, 12
    s32i    a15, a1, 16
    .endm

    .text
function cont_run
    save_on_stack
    s32i    a1, a2, 0
    l32i    a4, a2, 4
    beqz    a4, 1f
    mov     a1, a4
    movi    a4, 0
    s32i    a4, a2, 4
    j       return_from_stack
1:  mov     a12, a2
    l32i    a1, a2, 16
    callx0  a3
    l32i    a1, a12, 0
    j       return_from_stack
    .size   cont_run, . - cont_run

function cont_suspend
    save_on_stack
    s32i    a1, a2, 4
    l32i    a1, a2, 0
    movi    a0, return_from_stack /* the core, too, jumps by a0 here */
    jx      a0
return_from_stack:
    l32i    a0, a1, 0
    l32i    a12, a1, 4
    l32i    a13, a1, 8
    l32i    a14, a1, 12
    l32i    a15, a1, 16
    addi    a1, a1, 32
    ret
    .size   cont_suspend, . - cont_suspend

function call_on_stack
    save_on_stack
    mov     a12, a1
    mov     a1, a3
    callx0  a2
    mov     a1, a12
    j       return_from_stack
    .size   call_on_stack, . - call_on_stack

    .irp name, finish, note, set_nmi_handler, system_get_time, call_after, run_system
function \name
    ill
    .size   \name, . - \name
    .endr
