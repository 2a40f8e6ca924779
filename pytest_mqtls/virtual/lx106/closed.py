"""What the engine must know of Espressif's closed SDK, as it lies in an image."""

import re

from pytest_mqtls.virtual.lx106.image import CODE_RAM, MAPPED_FLASH, Image

_CLOSED = re.compile(
    r"wifi_|system_|spi_flash_|ets_timer_|esp_now_|smartconfig_|esptouch_|airkiss_|wpa2?_|wps_|phy_|f?pm_"
    r"|pp_|ic_|chm_|cnx_|wDev|lmac|ieee80211_|Nmi"
)
# These keep no state of the SDK's, or belong to lwIP, so they run as they are.
_HARMLESS = re.compile(
    r"system_(get_data_of_array|get_string_from_flash|get_free_heap_size|get_checksum|show_malloc"
    r"|print_meminfo|mktime|param_load|param_save_with_protect|relative_time)"
    r"|wifi_param_save_protect_with_check|wifi_softap_\w*dhcps_(lease|offer|client)"
)
# The linker puts the sketch before the SDK, so a function that lies before all of these is the user's own.
_LANDMARKS = (
    "system_get_time",
    "system_soft_wdt_feed",
    "system_adc_read",
    "wifi_fpm_open",
    "wifi_get_opmode",
    "ets_timer_arm_new",
    "phy_get_rand",
    "phy_change_channel",
)
_USUAL_VERSION = "2.2.2"


def closed_functions(image: Image) -> list[int]:
    """The addresses of those whose real code would read state that nobody has set up."""
    landmarks = [image.addresses[name] for name in _LANDMARKS if name in image.addresses]
    closed_code = [
        range(min((one for one in landmarks if one in memory), default=memory.start), memory.stop)
        for memory in (CODE_RAM, MAPPED_FLASH)
    ]
    return [
        symbol.address
        for symbol in image.symbols
        if symbol.is_function
        and symbol.is_global
        and _CLOSED.match(symbol.name)
        and not _HARMLESS.match(symbol.name)
        and any(symbol.address in code for code in closed_code)
    ]


def version_text(image: Image) -> bytes:
    """The SDK's version, such as `2.2.2-dev(38a443e)`."""
    text = image.read(image.addresses.get("SDK_VERSION", 0), 48).partition(b"\0")[0]
    return text or _USUAL_VERSION.encode()


def conventions(image: Image) -> dict[str, int]:
    """The structures and arguments that differ between its versions."""
    version = tuple(map(int, re.findall(rb"\d+", version_text(image))[:3]))
    return {
        "sleep_time_bits": 32 if version < (2, 1) else 64,
        "station_config_bytes": 103 if version < (2, 2) else 112 if version < (3,) else 116,
        "station_bssid_offset": 96 if version < (3, 0, 2) else 97,
    }
