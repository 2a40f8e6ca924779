#include "crc.h"

#define BIT(crc) ((crc) >> 1 ^ ((crc) % 2 ? 0xedb88320u : 0u))
#define NIBBLE(n) BIT(BIT(BIT(BIT(n##u))))

/* Every wake checks the whole job, so a bit at a time is too slow; a table of bytes would take 1 kB. */
static const uint32_t nibbles[16] = {NIBBLE(0),  NIBBLE(1),  NIBBLE(2),  NIBBLE(3), NIBBLE(4),  NIBBLE(5),
                                     NIBBLE(6),  NIBBLE(7),  NIBBLE(8),  NIBBLE(9), NIBBLE(10), NIBBLE(11),
                                     NIBBLE(12), NIBBLE(13), NIBBLE(14), NIBBLE(15)};

uint32_t crc_of(const void *data, size_t size) {
    const uint8_t *bytes = data;
    uint32_t crc = UINT32_MAX;
    for (size_t i = 0; i < size; i++) {
        crc ^= bytes[i];
        crc = crc >> 4 ^ nibbles[crc & 15];
        crc = crc >> 4 ^ nibbles[crc & 15];
    }
    return ~crc;
}
