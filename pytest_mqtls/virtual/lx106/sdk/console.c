#include "console.h"

#include "guest.h"
#include "pause.h"
#include "wire.h"

#define FIFO_ROOM 256            /* twice the chip's */
#define PIECE_OVERHEAD_BYTES 100 /* in the memory of engine.py */
#define MOST_BYTES_PER_RUN 256000000u
#define GAP_TICKS (20 * TICKS_PER_MS)

static struct {
    uint8_t bytes[FIFO_ROOM];
    uint64_t sent_at[FIFO_ROOM];
    unsigned first, count;
} fifo;

static struct {
    uint8_t bytes[1024];
    size_t size;
    uint64_t ended_at;
} piece;

static size_t reported_bytes;

static void report_piece(void) {
    if (piece.size == 0)
        return;
    reported_bytes += piece.size + PIECE_OVERHEAD_BYTES;
    if (reported_bytes > MOST_BYTES_PER_RUN)
        wire_die("the firmware's console has filled %u MB; run it for less time",
                 MOST_BYTES_PER_RUN / 1000000);
    wire_put("printed %" PRIu64, piece.ended_at / TICKS_PER_US);
    wire_put_bytes(piece.bytes, piece.size);
    wire_end();
    piece.size = 0;
}

static void take_first(void) {
    uint8_t byte = fifo.bytes[fifo.first];
    uint64_t sent_at = fifo.sent_at[fifo.first];
    fifo.first = (fifo.first + 1) % FIFO_ROOM;
    fifo.count--;
    if (sent_at > piece.ended_at + GAP_TICKS)
        report_piece();
    piece.bytes[piece.size++] = byte;
    piece.ended_at = sent_at;
    if (byte == '\n' || piece.size == sizeof piece.bytes)
        report_piece();
}

void console_sent(void *context, unsigned uart, uint8_t byte, uint64_t sent_at) {
    (void)context;
    if (uart != 0)
        return;
    if (fifo.count == FIFO_ROOM)
        take_first();
    unsigned last = (fifo.first + fifo.count++) % FIFO_ROOM;
    fifo.bytes[last] = byte;
    fifo.sent_at[last] = sent_at;
    if (byte == '\n')
        pause_for(STOP_LINE, sent_at);
}

void console_report(void) {
    while (fifo.count > 0 && fifo.sent_at[fifo.first] <= now())
        take_first();
    report_piece();
}

void console_resume(void) {
    reported_bytes = 0;
    for (unsigned i = 0; i < fifo.count; i++)
        if (fifo.bytes[(fifo.first + i) % FIFO_ROOM] == '\n')
            pause_for(STOP_LINE, fifo.sent_at[(fifo.first + i) % FIFO_ROOM]);
}

void console_power_off(void) {
    console_report();
    fifo.count = 0;
}
