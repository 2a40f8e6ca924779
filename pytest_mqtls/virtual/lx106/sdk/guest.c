#include "guest.h"

#include "wire.h"

/* A guess at what a short function of the SDK takes. */
#define STAND_IN_CYCLES 30

struct chip *chip;
static uint64_t rested_until;

uint64_t now(void) {
    return later(chip_now(chip), rested_until);
}

uint64_t now_us(void) {
    return now() / TICKS_PER_US;
}

void guest_rest_until(uint64_t at) {
    rested_until = later(rested_until, at);
}

static void run_stand_in(struct chip *running, void *context) {
    const struct stand_in *stand_in = context;
    if (!(stand_in->flags & CHIP_WATCH))
        chip_charge(running, STAND_IN_CYCLES);
    if (stand_in->run)
        stand_in->run();
    else
        give(stand_in->value);
}

void guest_install_at(uint32_t address, const struct stand_in *stand_in) {
    /* A symbol that does not lie in code is some variable of the same name. */
    chip_add_stand_in(chip, address, run_stand_in, (void *)stand_in, stand_in->flags);
}

void guest_install(const struct stand_in *table) {
    for (; table->name; table++)
        if (symbol(table->name))
            guest_install_at(symbol(table->name), table);
}

uint32_t argument(unsigned n) {
    return chip_argument(chip, n);
}

uint8_t byte_argument(unsigned n) {
    return (uint8_t)argument(n);
}

void give(uint32_t value) {
    chip_return(chip, value);
}

uint32_t required_symbol(const char *name) {
    uint32_t address = symbol(name);
    if (!address)
        wire_die("the image has no function `%s`, which the emulator must call in the SDK's place. It runs "
                 "images of the Arduino cores 2.3 to 3.1",
                 name);
    return address;
}

void call_if_present(const char *name) {
    if (symbol(name))
        chip_call(chip, symbol(name), 0, NULL);
}
