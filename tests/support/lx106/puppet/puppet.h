/* A guest that a test drives over its UART: it calls whichever function it is told to. See puppet.py. */
#ifndef PUPPET_H
#define PUPPET_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define APART __attribute__((noipa))
#define REGISTER(address) (*(volatile uint32_t *)(address))

/* Writes the bytes in hex, in front of the answer. */
void show(const void *bytes, size_t size);
void delay(uint32_t ms);

/* The SDK's and the ROM's */
uint32_t system_get_time(void);
void system_soft_wdt_feed(void);
void ets_delay_us(uint32_t us);
void *memcpy(void *to, const void *from, size_t size);
void *memset(void *to, int byte, size_t size);

#endif
