/* Why a cycle fell short. The host puts it in words. */
#ifndef MQTLS_FAILURE_H
#define MQTLS_FAILURE_H

#include <stdbool.h>
#include <stdint.h>

struct failure {
    const char *cause; /* NULL while all is well */
    int32_t code;
};

extern struct failure failure;

/* Keeps the first cause, since later ones follow from it. Always false, so that a caller can return it. */
static inline bool fail(const char *cause, int32_t code) {
    if (!failure.cause)
        failure = (struct failure){cause, code};
    return false;
}

#endif
