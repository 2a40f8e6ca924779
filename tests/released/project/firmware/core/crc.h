#ifndef MQTLS_CRC_H
#define MQTLS_CRC_H

#include <stddef.h>
#include <stdint.h>

/* CRC-32 as zlib has it. */
uint32_t crc_of(const void *data, size_t size);

#endif
