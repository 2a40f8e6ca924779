/* Optional: lets a sketch report phases and numbers, which become metrics of its Product.
 *
 *     mqtls_phase("join");                            the phase "join" ends here: the metric join_time
 *     mqtls_number("free_heap_bytes", ESP.getFreeHeap());
 *
 * A name has lower-case letters, digits and underscores, and starts with a letter. Each call prints a line,
 * so call Serial.begin first and Serial.flush before sleeping. Without Arduino, define MQTLS_PRINTF and
 * MQTLS_MICROS before including this file.
 */
#ifndef MQTLS_REPORT_H
#define MQTLS_REPORT_H

#ifndef MQTLS_PRINTF
#include <Arduino.h>
#define MQTLS_PRINTF Serial.printf
#define MQTLS_MICROS micros
#endif

/* A phase begins where the one before it ended, and the first when the sketch's clock starts. */
static inline void mqtls_phase(const char *name) {
    MQTLS_PRINTF("mqtls/1 phase %s %lu;\n", name, (unsigned long)MQTLS_MICROS());
}

static inline void mqtls_number(const char *name, long value) {
    MQTLS_PRINTF("mqtls/1 number %s %ld;\n", name, value);
}

#endif
