/* I2C devices, each a file of 256 registers behind a pointer that the first byte of a write sets. */
#ifndef MQTLS_I2C_H
#define MQTLS_I2C_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define I2C_ADDRESSES 128
#define I2C_REGISTERS 256

struct i2c_device {
    bool present;
    uint8_t pointer, registers[I2C_REGISTERS];
};

struct i2c_bus {
    struct i2c_device *devices; /* one for each address */
    void (*unanswered)(uint8_t address);
    /* The rest starts as zeros. */
    enum { I2C_IDLE, I2C_ADDRESS, I2C_POINTER, I2C_WRITE, I2C_READ } step;
    bool sda_low, scl_low, pulling;
    unsigned clocks;
    uint8_t byte, address;
};

/* Takes the levels that the chip gives the lines. Returns whether a device pulls the data line low. */
bool i2c_pulls(struct i2c_bus *bus, bool sda_high, bool scl_high);

#endif
