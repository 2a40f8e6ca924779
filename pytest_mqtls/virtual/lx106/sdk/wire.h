/* The pipe to engine.py: commands come in, and records go out. Each is a line of words, and bytes are in hex.
 * The commands are trusted. What the guest says travels only as numbers or hex.
 */
#ifndef MQTLS_WIRE_H
#define MQTLS_WIRE_H

#include <inttypes.h>
#include <stddef.h>

/* Sends what is waiting, and gives the next command's first word. The engine ends with its input. */
const char *wire_command(void);
/* These take the command's next word. What they give holds until the next command. */
const char *wire_word(void);
uint64_t wire_number(void);
/* A NUL follows the bytes. */
const uint8_t *wire_bytes(size_t *size);

/* A record is written in parts, and ended with wire_end. */
__attribute__((format(printf, 1, 2))) void wire_put(const char *format, ...);
void wire_put_bytes(const void *bytes, size_t size);
void wire_end(void);

/* Ends the engine, and blames the rig. */
__attribute__((format(printf, 1, 2))) _Noreturn void wire_die(const char *format, ...);
/* As realloc, but it ends the engine if the host has no memory. */
void *wire_resize(void *memory, size_t size);

#endif
