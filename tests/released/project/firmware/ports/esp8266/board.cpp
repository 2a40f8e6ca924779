/* The port's start, clock, sleep, memories and console. */
#include <Arduino.h>
#include <coredecls.h>
#include <flash_hal.h>

#include "../../core/port.h"

static constexpr uint32_t BAUD = 115200;
static constexpr uint32_t LONGEST_WAIT_MS = 100; /* lwIP can give a connection up without sending a packet */
static constexpr uint32_t RTC_FIRST_WORD = 32;   /* the boot loader looks for its commands before this */
static constexpr uint32_t FLASH_MAPPED_AT = 0x40200000;

static_assert(RTC_FIRST_WORD * 4 + PORT_RTC_BYTES <= 512, "the user's part of RTC memory is 512 bytes");
static_assert(PORT_STORE_BYTES <= SPI_FLASH_SEC_SIZE, "the store is one sector");

void setup() {
    Serial.begin(BAUD);
}

void loop() {
    mqtls_main();
}

uint32_t port_now_us(void) {
    return micros();
}

/* Unlike delay, this ends at the esp_schedule that each TCP packet causes. With 0 ms it only yields. */
void port_wait_us(uint32_t at_most_us) {
    esp_delay(std::min(at_most_us / 1000, LONGEST_WAIT_MS));
}

/* Not deepSleepInstant, which would cut off a message that the radio has yet to send. */
void port_deep_sleep_us(uint32_t span_us) {
    Serial.flush();
    ESP.deepSleep(span_us);
    for (;;) /* a packet can resume us while the system shuts down */
        esp_suspend();
}

/* The host places the cycles by their console records. */
void port_mark_cycle(void) {
}

void port_rtc_read(void *data, size_t size) {
    ESP.rtcUserMemoryRead(RTC_FIRST_WORD, static_cast<uint32_t *>(data), size);
}

void port_rtc_write(const void *data, size_t size) {
    ESP.rtcUserMemoryWrite(RTC_FIRST_WORD, static_cast<uint32_t *>(const_cast<void *>(data)), size);
}

/* The sector that the flash layout sets aside for the EEPROM library, which would keep a copy in RAM. */
static uint32_t store_address() {
    return EEPROM_start - FLASH_MAPPED_AT;
}

void port_store_read(void *data, size_t size) {
    if (!ESP.flashRead(store_address(), static_cast<uint32_t *>(data), size))
        memset(data, 0, size);
}

bool port_store_write(const void *data, size_t size) {
    return ESP.flashEraseSector(store_address() / SPI_FLASH_SEC_SIZE) &&
           ESP.flashWrite(store_address(), static_cast<const uint32_t *>(data), size);
}

int port_console_read(void) {
    return Serial.read();
}

void port_console_write(const char *text, size_t size) {
    Serial.write(text, size);
}
