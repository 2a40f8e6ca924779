/* Gives Debian's lwIP, which is built with buffers of 64 KiB, the small ones of the board's.
 *
 * The window matters even where it is never full. lwIP acknowledges at once when reading has opened a quarter
 * of it, so a board acknowledges a broker's certificate before it starts to compute. With a large window the
 * ACK waits, and the broker sends the last segment again and again meanwhile.
 */
#include <lwip/priv/tcp_priv.h>

#define SEND_BUFFER_BYTES 1072
#define WINDOW_BYTES 2144

err_t __real_tcp_connect(struct tcp_pcb *pcb, const ip_addr_t *address, u16_t port,
                         tcp_connected_fn connected);
void __real_tcp_recved(struct tcp_pcb *pcb, u16_t size);
err_t __real_tcp_close(struct tcp_pcb *pcb);
err_t __real_tcp_shutdown(struct tcp_pcb *pcb, int receiving, int sending);

err_t __wrap_tcp_connect(struct tcp_pcb *pcb, const ip_addr_t *address, u16_t port,
                         tcp_connected_fn connected) {
    pcb->snd_buf = SEND_BUFFER_BYTES;
    err_t error = __real_tcp_connect(pcb, address, port, connected);
    pcb->rcv_wnd = pcb->rcv_ann_wnd = WINDOW_BYTES;
    return error;
}

void __wrap_tcp_recved(struct tcp_pcb *pcb, u16_t size) {
    __real_tcp_recved(pcb, (u16_t)LWIP_MIN(size, WINDOW_BYTES - LWIP_MIN(pcb->rcv_wnd, WINDOW_BYTES)));
    if (tcp_update_rcv_ann_wnd(pcb) >= WINDOW_BYTES / 4) {
        tcp_ack_now(pcb);
        tcp_output(pcb);
    }
}

/* lwIP takes any window below its own for data left unread, and would reset the connection. */
static void show_all_read(struct tcp_pcb *pcb) {
    if (pcb->state != LISTEN && pcb->rcv_wnd >= WINDOW_BYTES)
        pcb->rcv_wnd = TCP_WND_MAX(pcb);
}

err_t __wrap_tcp_close(struct tcp_pcb *pcb) {
    show_all_read(pcb);
    return __real_tcp_close(pcb);
}

err_t __wrap_tcp_shutdown(struct tcp_pcb *pcb, int receiving, int sending) {
    if (receiving)
        show_all_read(pcb);
    return __real_tcp_shutdown(pcb, receiving, sending);
}
