/* The SDK's functions by name alone. The emulator puts its stand-ins at these addresses. */
#define NAMED(name)                                                                                          \
    void name(void) {                                                                                        \
        __builtin_trap();                                                                                    \
    }

NAMED(call_user_start)
NAMED(ets_timer_setfn)
NAMED(ets_timer_arm_new)
NAMED(ets_timer_disarm)
NAMED(system_init_done_cb)
NAMED(system_get_time)
NAMED(system_adc_read)
NAMED(system_update_cpu_freq)
NAMED(system_deep_sleep)
NAMED(system_rtc_mem_read)
NAMED(system_rtc_mem_write)
NAMED(system_station_got_ip_set)
NAMED(spi_flash_erase_sector)
NAMED(spi_flash_write)
NAMED(spi_flash_read)
NAMED(wifi_set_opmode_current)
NAMED(wifi_station_set_config)
NAMED(wifi_station_set_config_current)
NAMED(wifi_station_connect)
NAMED(wifi_station_get_connect_status)
NAMED(wifi_station_dhcpc_stop)
NAMED(wifi_set_ip_info)
NAMED(wifi_fpm_set_sleep_type)
NAMED(wifi_fpm_open)
NAMED(wifi_fpm_close)
NAMED(wifi_fpm_set_wakeup_cb)
NAMED(wifi_fpm_do_sleep)
