/* A tank's level sensor. It wakes, joins, publishes a reading and sleeps. Each setting below is a variant. */
#include <stdio.h>

#include "mqtls_broker.h"
#include "platform.h"

#define MQTLS_PRINTF serial_printf
#define MQTLS_MICROS micros
#include "mqtls_report.h"

enum rest { DEEP_SLEEP, LIGHT_SLEEP, STAY_CONNECTED };

#define REST DEEP_SLEEP
#define PERIOD_S 300
#define USE_TLS false
#define QOS 0
#define TOPIC "home/tank/state"
#define CPU_MHZ 80
#define STATIC_ADDRESS false
#define PERSISTENT_WIFI false
#define JOIN_LIMIT_MS 10000
#define BROKER_LIMIT_MS 5000
#define KEEP_ALIVE_S 15
#define TRIES 1
#define WARM_UP_MS 0
#define SAMPLES 4
#define HISTORY_BYTES 256
#define LEAKED_BYTES 0
#define SAVES_EVERY_WAKES 0
#define LOG_LINES 0
#define REPORTS false
#define USERNAME "tank-keeper"
#define PASSWORD "correct-horse"

#define SERVICE_PIN 14
#define SOUND_MARK 0x74616e6b
#define BLANK_FLASH 0xffffffff

static struct { uint32_t mark, wakes; } memory;

static struct { uint32_t offset; } settings;

__attribute__((noipa)) int read_level(void) {
    volatile int samples = SAMPLES;
    int sum = 0;
    for (int sample = 0; sample < samples; sample++)
        sum += analog_read();
    return sum / samples;
}

static void phase(const char *name) {
    if (REPORTS)
        mqtls_phase(name);
}

static void count_wake(void) {
    rtc_read(&memory, sizeof memory);
    memory.wakes = memory.mark == SOUND_MARK ? memory.wakes + 1 : 1;
    memory.mark = SOUND_MARK;
    rtc_write(&memory, sizeof memory);
}

static int measure(void) {
    static void *volatile history, *volatile leaked;
    free(history);
    history = malloc(HISTORY_BYTES);
    if (LEAKED_BYTES && !(leaked = malloc(LEAKED_BYTES)))
        abort();
    delay(WARM_UP_MS);
    int level = read_level() + (settings.offset == BLANK_FLASH ? 0 : settings.offset);
    for (int line = 0; line < LOG_LINES; line++)
        serial_printf("debug: the level is still %d, which is as it was a moment ago\n", level);
    if (REPORTS)
        mqtls_number("level", level);
    return level;
}

static bool join(void) {
    if (STATIC_ADDRESS)
        station_use_address("10.77.0.50", "10.77.0.1");
    station_begin(MQTLS_WIFI_SSID, MQTLS_WIFI_PASSWORD, PERSISTENT_WIFI);
    return station_wait(JOIN_LIMIT_MS);
}

static bool connect(void) {
    serial_printf("logging in as %s with %s\n", USERNAME, PASSWORD);
    for (int tried = 0; tried < TRIES; tried++) {
        if (tried)
            delay(1000);
        uint16_t port = USE_TLS ? MQTLS_TLS_PORT : MQTLS_PORT;
        if (client_connect(MQTLS_ADDRESS, port, USE_TLS ? MQTLS_CA : NULL, BROKER_LIMIT_MS) &&
            mqtt_connect("tank", USERNAME, PASSWORD, KEEP_ALIVE_S))
            return true;
    }
    client_stop();
    return false;
}

static void publish(int level) {
    char payload[32];
    snprintf(payload, sizeof payload, "{\"level\":%d}", level);
    if (!mqtt_publish(TOPIC, payload, QOS))
        client_stop();
}

static void report_once(void) {
    int level = measure();
    if (!join())
        return;
    phase("join");
    if (!connect())
        return;
    publish(level);
    mqtt_disconnect();
    phase("publish");
}

void setup(void) {
    serial_begin(115200);
    set_cpu_mhz(CPU_MHZ);
    count_wake();
    serial_printf("wake %lu\n", (unsigned long)memory.wakes);
    while (!digital_read(SERVICE_PIN))
        delay(100);
    settings_read(&settings, sizeof settings);
    uint32_t every = SAVES_EVERY_WAKES;
    if (every && memory.wakes % every == 0)
        settings_write(&settings, sizeof settings);
    if (REST == DEEP_SLEEP) {
        report_once();
        serial_flush();
        deep_sleep(PERIOD_S * 1000000ull - micros());
    }
    if (REST == STAY_CONNECTED)
        join();
}

void loop(void) {
    static uint32_t due_ms;
    if (REST == LIGHT_SLEEP) {
        uint32_t began_us = micros();
        report_once();
        serial_flush();
        light_sleep(PERIOD_S * 1000000u - (micros() - began_us));
        return;
    }
    if (client_connected() || connect()) {
        if ((int32_t)(millis() - due_ms) >= 0) {
            due_ms = millis() + PERIOD_S * 1000;
            publish(measure());
        }
        mqtt_keep_alive();
    }
    delay(100);
}
