#include "netif.h"

#include <string.h>

#include "lan.h"
#include "power.h"
#include "timers.h"

#define LWIP_TIMER_TICKS (25 * TICKS_PER_MS)
#define FRAME_CYCLES 2000 /* a guess at the SDK's work on a frame */
#define LONGEST_CHAIN 64

#define NETIF SCRATCH_NETIF
#define INITIALISER CHIP_SPARE_CODE
#define LINK_OUTPUT (CHIP_SPARE_CODE + 4)

/* lwIP 1.4's struct netif and struct pbuf */
enum {
    NETIF_ADDRESSES = NETIF + 4,
    NETIF_OUTPUT = NETIF + 20,
    NETIF_LINK_OUTPUT = NETIF + 24,
    NETIF_MTU = NETIF + 48,
    NETIF_MAC_LENGTH = NETIF + 50,
    NETIF_MAC = NETIF + 51,
    NETIF_FLAGS = NETIF + 57,
    NETIF_BYTES = 68,
};
enum { FLAG_UP = 0x01, FLAG_BROADCAST = 0x02, FLAG_LINK_UP = 0x10, FLAG_ARP = 0x20, FLAG_IGMP = 0x80 };
enum { PBUF_NEXT = 0, PBUF_PAYLOAD = 4, PBUF_LENGTH = 10 };
enum { PBUF_RAM = 0, PBUF_REF = 2, PBUF_RAW = 3 };
enum { ERR_MEM = -1, ERR_ARG = -12 };

static struct {
    bool added, linked;
    uint32_t sent[32]; /* buffers that the radio holds until the system next runs */
    unsigned sent_count;
} state;
static bool has_glue;

static void initialise(void) {
    chip_poke(chip, NETIF_MTU, 2, MTU_BYTES);
    chip_poke(chip, NETIF_MAC_LENGTH, 1, MAC_BYTES);
    chip_poke(chip, NETIF_FLAGS, 1, FLAG_BROADCAST | FLAG_LINK_UP | FLAG_ARP | FLAG_IGMP);
    give(0);
}

/* 0 if the chain of buffers is too long for a frame. */
static size_t gather(uint32_t buffer, uint8_t frame[FRAME_BYTES]) {
    size_t size = 0;
    for (unsigned parts = 0; buffer; buffer = chip_peek(chip, buffer + PBUF_NEXT, 4)) {
        size_t part = chip_peek(chip, buffer + PBUF_LENGTH, 2);
        if (size + part > FRAME_BYTES || ++parts > LONGEST_CHAIN)
            return 0;
        chip_read(chip, chip_peek(chip, buffer + PBUF_PAYLOAD, 4), frame + size, part);
        size += part;
    }
    return size;
}

static void link_output(void) {
    uint32_t buffer = argument(1);
    if (!state.linked || state.sent_count == COUNT_OF(state.sent)) {
        give(state.linked ? ERR_MEM : ERR_ARG);
        return;
    }
    uint8_t frame[FRAME_BYTES];
    size_t size = gather(buffer, frame);
    chip_charge(chip, FRAME_CYCLES);
    power_transmit(size);
    lan_send(frame, size);
    state.sent[state.sent_count++] = buffer;
    CALL("pbuf_ref", buffer);
    give(0);
}

void netif_install(void) {
    static const struct stand_in initialiser = STAND_IN(initialise), output = STAND_IN(link_output);
    guest_install_at(INITIALISER, &initialiser);
    guest_install_at(LINK_OUTPUT, &output);
    has_glue = symbol("glue2esp_linkoutput") != 0;
}

void netif_reset(void) {
    memset(&state, 0, sizeof state);
}

static void run_lwip_timers(void) {
    timers_after(LWIP_TIMER_TICKS, run_lwip_timers);
    call_if_present("sys_check_timeouts");
}

void netif_start_lwip(void) {
    call_if_present("lwip_init");
    call_if_present("espconn_init");
    timers_after(LWIP_TIMER_TICKS, run_lwip_timers);
}

void netif_add(const uint8_t mac[MAC_BYTES]) {
    const uint32_t none = SCRATCH_ADDRESSES;
    chip_fill(chip, none, 0, sizeof(struct addresses));
    chip_fill(chip, NETIF, 0, NETIF_BYTES);
    chip_poke(chip, NETIF_LINK_OUTPUT, 4, LINK_OUTPUT);
    chip_write(chip, NETIF_MAC, mac, MAC_BYTES);
    if (!has_glue)
        chip_poke(chip, NETIF_OUTPUT, 4, required_symbol("etharp_output"));
    state.added = true;
    CALL("netif_add", NETIF, none, none + 4, none + 8, 0, INITIALISER, required_symbol("ethernet_input"));
    if (!has_glue)
        CALL("netif_set_default", NETIF);
}

void netif_remove(void) {
    if (!has_glue)
        netif_stop_dhcp();
    CALL("netif_remove", NETIF);
    state.added = false;
}

void netif_link_up(void) {
    state.linked = true;
}

void netif_link_down(void) {
    state.linked = false;
    CALL("netif_set_down", NETIF);
    chip_fill(chip, NETIF_ADDRESSES, 0, sizeof(struct addresses));
}

void netif_start_dhcp(void) {
    CALL("dhcp_start", NETIF);
}

void netif_stop_dhcp(void) {
    if (state.added)
        CALL("dhcp_stop", NETIF);
}

void netif_use(const struct addresses *addresses) {
    chip_write(chip, SCRATCH_ADDRESSES, addresses, sizeof *addresses);
    CALL("netif_set_addr", NETIF, SCRATCH_ADDRESSES, SCRATCH_ADDRESSES + 4, SCRATCH_ADDRESSES + 8);
    CALL("netif_set_up", NETIF);
}

bool netif_addresses(struct addresses *addresses) {
    if (!state.added)
        return false;
    chip_read(chip, NETIF_ADDRESSES, addresses, sizeof *addresses);
    return chip_peek(chip, NETIF_FLAGS, 1) & FLAG_UP;
}

bool netif_has_work(void) {
    return state.sent_count > 0;
}

/* The glue copies a frame out of the radio's buffer. lwIP 1.4 keeps the buffer, so it gets its own. */
static void deliver(const uint8_t *frame, size_t size) {
    chip_charge(chip, FRAME_CYCLES);
    uint32_t buffer = CALL("pbuf_alloc", PBUF_RAW, size, has_glue ? PBUF_REF : PBUF_RAM);
    if (!buffer)
        return;
    if (has_glue)
        chip_poke(chip, buffer + PBUF_PAYLOAD, 4, SCRATCH_FRAME);
    chip_write(chip, chip_peek(chip, buffer + PBUF_PAYLOAD, 4), frame, size);
    CALL("ethernet_input", buffer, NETIF);
}

bool netif_work(void) {
    if (state.sent_count > 0) {
        CALL("pbuf_free", state.sent[--state.sent_count]);
        return true;
    }
    uint8_t frame[FRAME_BYTES];
    size_t size = lan_receive(frame);
    if (size > 0 && state.linked)
        deliver(frame, size);
    return size > 0;
}

/* Nobody ever joins the guest's own access point, so that has no interface. */
static void eagle_lwip_getif(void) {
    give(byte_argument(0) == 0 && state.added ? NETIF : 0);
}

const struct stand_in netif_stand_ins[] = {
    QUIET_STAND_IN(eagle_lwip_getif),
    GIVES(system_pp_recycle_rx_pkt, 0),
    NO_MORE_STAND_INS,
};
