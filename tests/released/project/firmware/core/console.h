/* The console's records, in both directions:
 *
 *     @mqtls1 KIND NAME=VALUE NAME=VALUE *CHECKSUM
 *
 * The checksum is the CRC-32, in eight lower-case hex digits, of all between the @ and the *. An @ always
 * starts a record afresh, and the last digit ends it, so anything may stand between records.
 */
#ifndef MQTLS_CONSOLE_H
#define MQTLS_CONSOLE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define CONSOLE_VERSION "mqtls1"
#define CONSOLE_RECORD_BYTES 240 /* from the @ to the last digit: it fits the ESP8266's receive buffer */

struct console_reader {
    char text[CONSOLE_RECORD_BYTES];
    size_t size; /* 0 between records */
};

/* When this byte completes a sound record: its kind and fields, to be taken apart with console_word. */
char *console_feed(struct console_reader *reader, uint8_t byte);

/* Cuts off the text up to the separator, or all that is left. Empty at the end. */
char *console_word(char **text, char separator);

/* 0 to 15, or -1. */
int console_hex_digit(char digit);

void console_begin(const char *kind);
void console_text(const char *name, const char *value);
void console_unsigned(const char *name, uint32_t value);
void console_signed(const char *name, int32_t value);
void console_end(void);

#endif
