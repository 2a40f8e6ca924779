#include "wire.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static char *line, *rest;

static char *next_word(void) {
    char *word = rest;
    rest += strcspn(rest, " \n");
    if (*rest)
        *rest++ = '\0';
    return word;
}

const char *wire_command(void) {
    static size_t room;
    if (fflush(stdout) != 0 || getline(&line, &room, stdin) < 0)
        exit(0);
    rest = line;
    return next_word();
}

const char *wire_word(void) {
    return next_word();
}

uint64_t wire_number(void) {
    return strtoull(next_word(), NULL, 10);
}

static unsigned digit_value(char digit) {
    return digit <= '9' ? digit - '0' : digit - 'a' + 10;
}

const uint8_t *wire_bytes(size_t *size) {
    char *hex = next_word();
    uint8_t *bytes = (uint8_t *)hex;
    *size = strlen(hex) / 2;
    for (size_t i = 0; i < *size; i++)
        bytes[i] = digit_value(hex[2 * i]) << 4 | digit_value(hex[2 * i + 1]);
    bytes[*size] = 0;
    return bytes;
}

void wire_put(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vprintf(format, arguments);
    va_end(arguments);
}

void wire_put_bytes(const void *bytes, size_t size) {
    static const char digits[] = "0123456789abcdef";
    putchar(' ');
    for (const uint8_t *byte = bytes; size > 0; size--, byte++) {
        putchar(digits[*byte >> 4]);
        putchar(digits[*byte & 15]);
    }
}

void wire_end(void) {
    putchar('\n');
}

void wire_die(const char *format, ...) {
    char reason[500];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    wire_put("fault");
    wire_put_bytes(reason, strlen(reason));
    wire_end();
    exit(1);
}

void *wire_resize(void *memory, size_t size) {
    memory = realloc(memory, size ? size : 1);
    if (!memory)
        wire_die("the host has no memory left for the emulator");
    return memory;
}
