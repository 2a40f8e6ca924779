/* A small likeness of the Arduino core, for guests that test the chip alone.
 *
 * A guest holds several cases. Each is a function that runs on the sketch's own stack, and is called again
 * whenever it returns, as `loop` is, until it calls `finish`.
 */
#ifndef SKETCH_H
#define SKETCH_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define IN_RAM __attribute__((section(".iram"), noinline))
#define APART __attribute__((noipa))
#define REGISTER(address) (*(volatile uint32_t *)(address))
#define SKETCH_STACK_BYTES 4096
#define TLS_STACK_BYTES 2048
#define HEAP_BYTES 20000

uint32_t millis(void);
uint32_t micros(void);
void yield(void);
/* Yields only if the sketch has run for that long. */
void optimistic_yield(uint32_t interval_us);
void delay(uint32_t ms);
void on_tls_stack(void (*work)(void));
void *malloc(size_t size);
void *take_from_heap(size_t size); /* which no gauge watches */
void free(void *block);            /* of the latest block only */
void abort(void);

static inline uint32_t cycles(void) {
    uint32_t count;
    __asm__ volatile("rsr %0, ccount" : "=a"(count));
    return count;
}

/* The bare chip's stand-ins */
void finish(void);
/* The test gets the value, with the time of the call. */
void note(uint32_t value);
void set_nmi_handler(void (*handler)(void));

/* The ROM's */
int ets_printf(const char *format, ...);
void ets_delay_us(uint32_t us);
void ets_isr_attach(unsigned number, void (*handler)(void *), void *argument);
void ets_isr_unmask(uint32_t mask);
void ets_isr_mask(uint32_t mask);
void ets_intr_lock(void);
void ets_intr_unlock(void);
void uart_div_modify(unsigned uart, uint32_t divider);
void *memcpy(void *to, const void *from, size_t size);
void *memset(void *to, int byte, size_t size);

#endif
