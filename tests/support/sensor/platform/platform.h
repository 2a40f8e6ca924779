/* What a sketch is written against: a small relative of the Arduino core, on Debian's lwIP and BearSSL. */
#ifndef PLATFORM_H
#define PLATFORM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

/* The sketch defines these. They run on a stack of their own, and the system runs whenever they wait. */
void setup(void);
void loop(void);

uint32_t micros(void);
uint32_t millis(void);
void delay(uint32_t span_ms);
/* Returns early when the network has news. False, without waiting, once `limit_ms` have passed. */
bool await_news(uint32_t since_ms, uint32_t limit_ms);
void tell_news(void);

void serial_begin(uint32_t baud);
void serial_printf(const char *format, ...) __attribute__((format(printf, 1, 2)));
void serial_flush(void);

int analog_read(void);
int digital_read(unsigned pin);
void set_cpu_mhz(unsigned mhz);
uint32_t free_heap_bytes(void);
uint32_t random_word(void);

/* In whole, aligned words. RTC memory outlasts deep sleep, and the settings are a sector of the flash. */
void rtc_read(void *data, size_t size);
void rtc_write(const void *data, size_t size);
void settings_read(void *data, size_t size);
void settings_write(const void *data, size_t size);

_Noreturn void deep_sleep(uint64_t span_us);
/* Switches the radio off, so the sketch has to join again. */
void light_sleep(uint32_t span_us);

void station_use_address(const char *address, const char *gateway);
/* With `persistent`, the login and its key are saved to the flash. */
void station_begin(const char *ssid, const char *password, bool persistent);
bool station_wait(uint32_t limit_ms);

/* With a CA, in PEM, the connection is TLS. No call on the connection waits longer than `limit_ms`. */
bool client_connect(const char *host, uint16_t port, const char *ca, uint32_t limit_ms);
bool client_write(const void *data, size_t size);
bool client_read(void *data, size_t size);
bool client_connected(void);
void client_stop(void);

bool mqtt_connect(const char *id, const char *username, const char *password, uint16_t keep_alive_s);
bool mqtt_publish(const char *topic, const char *payload, unsigned qos);
/* Pings the broker if that is due. */
void mqtt_keep_alive(void);
void mqtt_disconnect(void);

#endif
