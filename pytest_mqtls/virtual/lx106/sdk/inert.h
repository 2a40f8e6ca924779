/* The SDK's functions that change nothing in the model, and give the answer of a chip that is alone with its
 * access point.
 */
#ifndef MQTLS_INERT_H
#define MQTLS_INERT_H

#include "guest.h"

extern const struct stand_in inert_stand_ins[];

#endif
