#include "sketch.h"

#define PRIORITY 1

/* The emulator's gauges find the stacks and the heap by these names, and by this layout. */
struct cont {
    uint32_t system_sp, sketch_sp, unused[2], *stack_end, more_unused[3];
    uint32_t stack[SKETCH_STACK_BYTES / 4];
};
static struct cont cont __attribute__((aligned(16)));
static uint32_t tls_stack[TLS_STACK_BYTES / 4] __attribute__((aligned(16)));
struct cont *g_pcont = &cont;
uint32_t *stack_thunk_ptr = tls_stack, *stack_thunk_top = tls_stack + TLS_STACK_BYTES / 4;

void (*chosen_case)(void) = finish;
static uint32_t resumed_at_cycles, heap_used;
extern char _bss_start[], _bss_end[], _heap_start[];

/* In switch.S */
void cont_run(struct cont *, void (*work)(void));
void cont_suspend(struct cont *);
void call_on_stack(void (*work)(void), void *top);

/* The bare chip's stand-ins */
uint32_t system_get_time(void);
void call_after(uint32_t ms, void (*work)(void));
void run_system(void);

void ets_task(void (*task)(void), unsigned priority, void *queue, unsigned room);
int ets_post(unsigned priority, uint32_t signal, uint32_t parameter);

APART uint32_t micros(void) {
    return system_get_time();
}

/* As in the core, it divides by multiplying. */
APART uint32_t millis(void) {
    return (uint32_t)((uint64_t)system_get_time() * 0x10624dd3u >> 38);
}

APART static void schedule(void) {
    ets_post(PRIORITY, 0, 0);
}

APART void yield(void) {
    schedule();
    cont_suspend(&cont);
}

APART void optimistic_yield(uint32_t interval_us) {
    if (cycles() - resumed_at_cycles > interval_us * 80)
        yield();
}

APART void delay(uint32_t ms) {
    call_after(ms, schedule);
    cont_suspend(&cont);
}

APART void on_tls_stack(void (*work)(void)) {
    call_on_stack(work, stack_thunk_top);
}

APART size_t xPortGetFreeHeapSize(void) {
    return HEAP_BYTES - heap_used;
}

APART void *take_from_heap(size_t size) {
    if (size > xPortGetFreeHeapSize())
        return NULL;
    heap_used += size;
    return _heap_start + heap_used - size;
}

APART void *malloc(size_t size) {
    return take_from_heap(size);
}

APART void free(void *block) {
    heap_used = (uint32_t)((char *)block - _heap_start);
}

APART void abort(void) {
    for (;;)
        continue;
}

APART static void loop_wrapper(void) {
    chosen_case();
    schedule();
}

APART static void loop_task(void) {
    resumed_at_cycles = cycles();
    cont_run(&cont, loop_wrapper);
}

void app_entry(void) {
    static uint32_t queue[2];
    memset(_bss_start, 0, (size_t)(_bss_end - _bss_start));
    cont.stack_end = cont.stack + SKETCH_STACK_BYTES / 4;
    free(malloc(1));
    ets_task(loop_task, PRIORITY, queue, 1);
    schedule();
    run_system();
}
