/* What the firmware writes to UART 0. A byte counts when it has left the chip. */
#ifndef MQTLS_CONSOLE_H
#define MQTLS_CONSOLE_H

#include <stdint.h>

/* As `uart_sent` of the chip's configuration. */
void console_sent(void *context, unsigned uart, uint8_t byte, uint64_t sent_at);
/* Reports all that has left by now. */
void console_report(void);
/* A new run may end at a line that is still in the FIFO. */
void console_resume(void);
/* What is still in the FIFO is lost. */
void console_power_off(void);

#endif
