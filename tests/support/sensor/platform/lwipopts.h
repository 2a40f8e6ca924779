/* lwIP much as the Arduino core sets it up. */
#define NO_SYS 1
#define SYS_LIGHTWEIGHT_PROT 0
#define LWIP_NETCONN 0
#define LWIP_SOCKET 0
#define LWIP_STATS 0
#define LWIP_DHCP 1
#define DHCP_DOES_ARP_CHECK 0
#define LWIP_DNS 1
#define IP_REASSEMBLY 0
#define IP_FRAG 0
#define LWIP_NETIF_STATUS_CALLBACK 1
#define MEM_LIBC_MALLOC 1
#define MEMP_MEM_MALLOC 1
#define MEM_ALIGNMENT 4
#define TCP_MSS 536

/* The SDK calls these with lwIP 1.4's structures, so glue.c has the names. */
#define netif_add lwip2_netif_add
#define netif_remove lwip2_netif_remove
#define netif_set_addr lwip2_netif_set_addr
#define netif_set_up lwip2_netif_set_up
#define netif_set_down lwip2_netif_set_down
#define dhcp_start lwip2_dhcp_start
#define dhcp_stop lwip2_dhcp_stop
#define ethernet_input lwip2_ethernet_input
#define pbuf_alloc lwip2_pbuf_alloc
#define pbuf_ref lwip2_pbuf_ref
#define pbuf_free lwip2_pbuf_free
