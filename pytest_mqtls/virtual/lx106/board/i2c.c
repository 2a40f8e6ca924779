#include "i2c.h"

#define ACKNOWLEDGE_CLOCK 9

static void take_byte(struct i2c_bus *bus) {
    if (bus->step == I2C_ADDRESS)
        bus->address = bus->byte >> 1;
    struct i2c_device *device = &bus->devices[bus->address];
    if (!device->present) {
        bus->unanswered(bus->address);
        bus->step = I2C_IDLE;
    } else if (bus->step == I2C_ADDRESS) {
        bus->step = bus->byte & 1 ? I2C_READ : I2C_POINTER;
    } else if (bus->step == I2C_POINTER) {
        device->pointer = bus->byte;
        bus->step = I2C_WRITE;
    } else {
        device->registers[device->pointer++] = bus->byte;
    }
}

static void clock_rises(struct i2c_bus *bus) {
    bus->clocks++;
    if (bus->step != I2C_READ && bus->clocks < ACKNOWLEDGE_CLOCK)
        bus->byte = (uint8_t)(bus->byte << 1 | !bus->sda_low);
    else if (bus->step == I2C_READ && bus->clocks == ACKNOWLEDGE_CLOCK && !bus->sda_low && !bus->pulling)
        bus->step = I2C_IDLE; /* the chip wants no more */
}

static void clock_falls(struct i2c_bus *bus) {
    if (bus->clocks == ACKNOWLEDGE_CLOCK - 1 && bus->step != I2C_READ) {
        take_byte(bus);
        bus->pulling = bus->step != I2C_IDLE;
        return;
    }
    if (bus->clocks == ACKNOWLEDGE_CLOCK) {
        struct i2c_device *device = &bus->devices[bus->address];
        bus->clocks = 0;
        if (bus->step == I2C_READ)
            bus->byte = device->registers[device->pointer++];
    }
    bus->pulling = bus->step == I2C_READ && bus->clocks < 8 && !(bus->byte << bus->clocks & 0x80);
}

bool i2c_pulls(struct i2c_bus *bus, bool sda_high, bool scl_high) {
    bool sda_changed = bus->sda_low == sda_high, scl_changed = bus->scl_low == scl_high;
    bus->sda_low = !sda_high;
    bus->scl_low = !scl_high;
    if (sda_changed && scl_high && !scl_changed) { /* a start or a stop */
        bus->step = sda_high ? I2C_IDLE : I2C_ADDRESS;
        bus->clocks = 0;
        bus->pulling = false;
    } else if (scl_changed && bus->step != I2C_IDLE) {
        (scl_high ? clock_rises : clock_falls)(bus);
    }
    return bus->pulling;
}
