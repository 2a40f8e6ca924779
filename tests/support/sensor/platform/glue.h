/* Between glue.c, which speaks the SDK's lwIP 1.4, and wifi.c, which speaks Debian's lwIP 2. */
#include <stddef.h>

#include "sdk.h"

/* The frame is from malloc, and is the radio's from then on. */
int glue2esp_linkoutput(void *frame, size_t size);
void glue_got_address(struct ip_info info);

void interface_add(const uint8_t mac[6]);
void interface_remove(void);
void interface_set_up(void);
void interface_set_down(void);
void interface_set_address(struct ip_info info);
void interface_start_dhcp(void);
void interface_stop_dhcp(void);
void interface_input(const void *frame, size_t size);
