/* Does whatever the chip's random generator suggests, until that ends the run. */
#include "sketch.h"

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

/* The test fills these in. */
volatile uint32_t rom_function_count __attribute__((section(".data")));
volatile uint32_t rom_functions[256] __attribute__((section(".data")));

static uint32_t code[64] __attribute__((section(".iram.code")));
static uint32_t data[256];

typedef uint32_t function(uint32_t, uint32_t, uint32_t, uint32_t, uint32_t, uint32_t);

void misbehaves(void);
static void misbehaves_once(void);

static uint32_t below(uint32_t bound) {
    return REGISTER(0x3ff20e44) % bound;
}

static uint32_t any_register(void) {
    static const uint32_t bases[] = {0x60000000, 0x60000f00, 0x60000300, 0x60000340, 0x60000600, 0x60000100,
                                     0x60000760, 0x60000900, 0x600013c8, 0x3ff00000, 0x3ff000c8};
    return bases[below(COUNT_OF(bases))] + 4 * below(15);
}

/* Mostly harmless, or few runs would get far. */
static uint32_t any_value(void) {
    static const uint32_t edges[] = {0,          0x80000000, 0x3ffe8000, 0x3fffc000, 0x40000000, 0x40010000,
                                     0x40100000, 0x40110000, 0x40200000, 0x40300000, 0x01000000, 0x00001000};
    static const char *const formats[] = {"%s", "%-300s%", "%0999d%l", "%.3s%c%p%q", "%d%d%d%d%d%d%d%d%s"};
    switch (below(16)) {
    case 0:
        return REGISTER(0x3ff20e44);
    case 1:
        return edges[below(COUNT_OF(edges))] + below(17) - 8;
    case 2:
        return (uint32_t)formats[below(COUNT_OF(formats))];
    case 3:
        return (uint32_t)misbehaves_once;
    case 4:
        return below(2) ? any_register() : (uint32_t)code;
    case 5:
        return rom_functions[below(rom_function_count)];
    case 6:
        return 1u << below(32) | 1u << below(10);
    case 7 ... 11:
        return (uint32_t)data + (below(4) ? 4 * below(128) : below(512));
    default:
        return below(2) ? below(16) : below(256);
    }
}

static uint32_t any_pointer(void) {
    return below(12) ? (uint32_t)data + below(512) : any_value();
}

static void call(uint32_t address) {
    if (below(4))
        ((function *)address)(any_pointer(), any_pointer(), below(100), any_value(), any_value(),
                              any_value());
    else
        ((function *)address)(any_value(), any_value(), any_value(), any_value(), any_value(), any_value());
}

/* Mostly on the arguments' registers, and mostly instructions that exist. */
static uint32_t any_instruction(void) {
    static const uint8_t specials[] = {3, 226, 227, 228, 230, 234, 240, 255};
    uint32_t registers = (2 + below(6)) << 12 | (2 + below(6)) << 8 | (below(20) ? 2 + below(6) : 1) << 4;
    switch (below(8)) {
    case 0:
        return below(1 << 24);
    case 1:
        return (below(3) ? 0x030000 + (below(2) << 20) : 0x610000) | specials[below(8)] << 8 |
               (registers & 0xf0);
    case 2:
        return below(8) << 16 | below(8) << 12 | (registers & 0xff0) | 2; /* a load or a store */
    case 3:
        return (uint8_t)(3 * below(8) - 16) << 16 | below(16) << 12 | (registers & 0xff0) | 7; /* a branch */
    default:
        return below(14) << 20 | below(2) << 16 | registers;
    }
}

static void run_any_code(void) {
    uint8_t bytes[sizeof code] __attribute__((aligned(4)));
    uint32_t size = 0;
    for (uint32_t left = 1 + below(12); left--; size += 3)
        memcpy(bytes + size, &(uint32_t){any_instruction()}, 4);
    for (uint32_t returns = 0; returns < 8; returns++, size += 3)
        memcpy(bytes + size, "\x80\0\0", 3);
    memcpy(code, bytes, sizeof code);
    call((uint32_t)code);
}

/* Long enough to be studied, and with counters of every size in any place. */
static void poll(void) {
    uint32_t address = below(2) ? any_register() : 0x3ff20c00, place = below(500), step = any_value();
    uint32_t called = below(3) ? 0 : rom_functions[below(rom_function_count)];
    uint32_t a = any_pointer(), b = any_pointer(), c = below(100);
    bool yields = below(2);
    for (uint32_t left = below(300); left--;) {
        data[place / 4 + 1] = REGISTER(address) + millis() / (step | 1);
        ((volatile uint8_t *)data)[place] += step;
        ((volatile uint16_t *)data)[place / 3] -= step;
        if (called)
            ((function *)called)(a, b, c + left % 2, left, 0, 0);
        if (yields)
            yield();
    }
}

static void misbehaves_once(void) {
    switch (below(16)) {
    case 0 ... 4:
        call(rom_functions[below(rom_function_count)]);
        break;
    case 5 ... 8:
        REGISTER(any_register()) = any_value();
        break;
    case 9:
        data[below(COUNT_OF(data))] = below(2) ? REGISTER(any_register()) : any_value();
        break;
    case 10:
        if (!below(3))
            run_any_code();
        break;
    case 11:
        poll();
        break;
    case 12:
        ets_isr_attach(below(16), (void (*)(void *))misbehaves_once, NULL);
        ets_isr_unmask(any_value());
        if (!below(8))
            set_nmi_handler(misbehaves_once);
        break;
    case 13:
        free(malloc(below(100)));
        break;
    case 14:
        on_tls_stack(misbehaves_once);
        break;
    default:
        delay(below(3));
    }
}

void misbehaves(void) {
    misbehaves_once();
    note(0);
}
