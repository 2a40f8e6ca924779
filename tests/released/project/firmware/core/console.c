#include "console.h"

#include <string.h>

#include "crc.h"
#include "port.h"

#define HEAD "@" CONSOLE_VERSION " "
#define HEAD_BYTES (sizeof HEAD - 1)
#define TAIL_BYTES (sizeof " *01234567" - 1)

static char line[CONSOLE_RECORD_BYTES + 1];
static size_t line_size;

static void write_checksum(const char *record, size_t star, char digits[8]) {
    uint32_t crc = crc_of(record + 1, star - 1);
    for (int i = 7; i >= 0; i--, crc >>= 4)
        digits[i] = "0123456789abcdef"[crc & 15];
}

char *console_feed(struct console_reader *reader, uint8_t byte) {
    if (byte == '@') {
        reader->size = 0;
    } else if (reader->size == 0 || reader->size == sizeof reader->text || byte < ' ' || byte > '~') {
        reader->size = 0;
        return NULL;
    }
    reader->text[reader->size++] = (char)byte;
    if (reader->size <= HEAD_BYTES + TAIL_BYTES)
        return NULL;
    size_t tail = reader->size - TAIL_BYTES;
    if (memcmp(reader->text + tail, " *", 2) != 0)
        return NULL;

    char digits[8];
    write_checksum(reader->text, tail + 1, digits);
    reader->size = 0;
    if (memcmp(reader->text, HEAD, HEAD_BYTES) != 0 || memcmp(reader->text + tail + 2, digits, 8) != 0)
        return NULL;
    reader->text[tail] = '\0';
    return reader->text + HEAD_BYTES;
}

char *console_word(char **text, char separator) {
    char *word = *text;
    while (**text && **text != separator)
        ++*text;
    if (**text)
        *(*text)++ = '\0';
    return word;
}

int console_hex_digit(char digit) {
    if (digit >= '0' && digit <= '9')
        return digit - '0';
    return digit >= 'a' && digit <= 'f' ? digit - 'a' + 10 : -1;
}

/* A record that outgrows the line gets no checksum, so the host cannot take a cut value for a whole one. */
static void put(const char *text) {
    while (*text && line_size < CONSOLE_RECORD_BYTES)
        line[line_size++] = *text++;
}

static void put_number(const char *name, const char *sign, uint32_t value) {
    char digits[sizeof "4294967295"] = {0};
    char *first = digits + sizeof digits - 1;
    do {
        *--first = (char)('0' + value % 10);
        value /= 10;
    } while (value);
    console_text(name, sign);
    put(first);
}

void console_begin(const char *kind) {
    line_size = 0;
    put(HEAD);
    put(kind);
}

void console_text(const char *name, const char *value) {
    put(" ");
    put(name);
    put("=");
    put(value);
}

void console_unsigned(const char *name, uint32_t value) {
    put_number(name, "", value);
}

void console_signed(const char *name, int32_t value) {
    put_number(name, value < 0 ? "-" : "", value < 0 ? 0u - (uint32_t)value : (uint32_t)value);
}

void console_end(void) {
    if (line_size + TAIL_BYTES <= CONSOLE_RECORD_BYTES) {
        put(" *");
        write_checksum(line, line_size - 1, line + line_size);
        line_size += 8;
    }
    line[line_size++] = '\n';
    port_console_write(line, line_size);
}
