#include "platform.h"

#define LWIP_RAND random_word
#define LWIP_PLATFORM_ASSERT(message) abort()
#define LWIP_PLATFORM_DIAG(message)
#define LWIP_NO_UNISTD_H 1
#define LWIP_NO_CTYPE_H 1
