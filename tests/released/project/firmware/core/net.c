#include "net.h"

#include <lwip/tcp.h>

#include "failure.h"

/* The callbacks write here and do nothing else: on a board they run in the system's context. */
static struct {
    struct tcp_pcb *pcb; /* NULL once lwIP has freed it */
    struct pbuf *received;
    bool connected, ended;
    err_t error;
} net;

static err_t on_connected(void *arg, struct tcp_pcb *pcb, err_t error) {
    (void)arg, (void)pcb, (void)error;
    net.connected = true;
    return ERR_OK;
}

static err_t on_received(void *arg, struct tcp_pcb *pcb, struct pbuf *data, err_t error) {
    (void)arg, (void)pcb, (void)error;
    if (!data)
        net.ended = true;
    else if (net.received)
        pbuf_cat(net.received, data);
    else
        net.received = data;
    return ERR_OK;
}

static void on_error(void *arg, err_t error) {
    (void)arg;
    net.pcb = NULL;
    net.error = error;
}

static bool fail_with(err_t error) {
    if (error == ERR_RST)
        return fail(net.connected ? "reset" : "refused", 0);
    return error == ERR_ABRT ? fail("unanswered", 0) : fail("lwip", error);
}

static bool alive(void) {
    return net.pcb || fail_with(net.error);
}

static bool await(struct deadline deadline) {
    if (!alive())
        return false;
    if (deadline_left_us(deadline) == 0)
        return fail("timeout", 0);
    tcp_output(net.pcb);
    deadline_wait(deadline);
    return true;
}

bool net_open(uint32_t address, uint16_t port, struct deadline deadline) {
    ip_addr_t broker;
    IP_ADDR4(&broker, address >> 24, address >> 16 & 255, address >> 8 & 255, address & 255);
    net_drop();
    net.pcb = tcp_new();
    if (!net.pcb)
        return fail_with(ERR_MEM);
    tcp_err(net.pcb, on_error);
    tcp_recv(net.pcb, on_received);
    err_t error = tcp_connect(net.pcb, &broker, port, on_connected);
    if (error != ERR_OK)
        return fail_with(error);
    while (!net.connected)
        if (!await(deadline))
            return false;
    return true;
}

bool net_write(const uint8_t *data, size_t size, struct deadline deadline) {
    if (deadline_left_us(deadline) == 0)
        return fail("timeout", 0);
    while (size > 0) {
        if (!alive())
            return false;
        u16_t part = (u16_t)LWIP_MIN(size, tcp_sndbuf(net.pcb));
        err_t error = part ? tcp_write(net.pcb, data, part, TCP_WRITE_FLAG_COPY) : ERR_MEM;
        if (error == ERR_OK) {
            data += part;
            size -= part;
        } else if (error != ERR_MEM) {
            return fail_with(error);
        } else if (!await(deadline)) {
            return false;
        }
    }
    return true;
}

bool net_flush(bool acknowledged, struct deadline deadline) {
    while (alive()) {
        tcp_output(net.pcb);
        if (!net.pcb->unsent && !(acknowledged && net.pcb->unacked))
            return true;
        if (!await(deadline))
            break;
    }
    return false;
}

bool net_readable(void) {
    return net.received || net.ended || !net.pcb;
}

size_t net_read(uint8_t *data, size_t size, struct deadline deadline) {
    while (!net.received)
        if (net.ended ? !fail("closed", 0) : !await(deadline))
            return 0;
    u16_t part = pbuf_copy_partial(net.received, data, (u16_t)LWIP_MIN(size, net.received->tot_len), 0);
    net.received = pbuf_free_header(net.received, part);
    if (net.pcb)
        tcp_recved(net.pcb, part);
    return part;
}

void net_close(struct deadline deadline) {
    if (net.pcb && net.connected && tcp_shutdown(net.pcb, 0, 1) == ERR_OK)
        while (net.pcb && net.pcb->state != TIME_WAIT && deadline_wait(deadline))
            continue;
    net_drop();
}

void net_drop(void) {
    if (net.pcb)
        tcp_abort(net.pcb);
    if (net.received)
        pbuf_free(net.received);
    net.pcb = NULL;
    net.received = NULL;
    net.connected = net.ended = false;
    net.error = ERR_CONN;
}
