/* A port for QEMU's lx106 that counts instructions. The host's files stand in for console and network. */
#ifndef MQTLS_GUEST_H
#define MQTLS_GUEST_H

#include "port.h"

enum simcall { SIMCALL_EXIT = 1, SIMCALL_READ = 3, SIMCALL_WRITE = 4 };

/* These are in start.S. */
int simcall(enum simcall call, int file, const void *data, size_t size);
uint32_t ticks(void);
uint32_t ticks_of_instructions(uint32_t even_count);
void call_on_stack(void (*work)(void), void *top);

/* False if the file ends first. */
bool read_all(int file, void *data, size_t size);

/* A `used` record for each operation since the last call. */
void report_operations(void);

#endif
