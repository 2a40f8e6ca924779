"""The figures of the emulated chip's model. docs/emulator.md gives their sources; none was measured here."""

from typing import Annotated

from pydantic import Field

from pytest_mqtls.roles import Section

Milliseconds = Annotated[float, Field(ge=0, le=60_000)]
Milliamperes = Annotated[float, Field(ge=0, le=10_000)]

JOIN_STEPS = (
    "scan_channel_ms",
    "scan_passive_channel_ms",
    "scan_gap_ms",
    "key_ms",
    "association_ms",
    "dhcp_ms",
)
BOOT_STEPS = ("rom_boot_ms", "image_load_ms_per_kb", "sdk_start_ms", "rf_start_ms")


class ChipSettings(Section):
    cycles_per_instruction: float = Field(default=1.5, ge=0.5, le=100)

    boot_s: float | None = Field(default=None, ge=0, le=10)
    """If set, it replaces the steps of the boot."""
    rom_boot_ms: Milliseconds = 60
    image_load_ms_per_kb: float = Field(default=0.33, ge=0, le=100)
    sdk_start_ms: Milliseconds = 40
    rf_start_ms: Milliseconds = 20
    rf_start_uncalibrated_ms: Milliseconds = 2
    rf_start_full_ms: Milliseconds = 200

    access_point: bool = True
    """False: no scan finds anything."""
    channel: int = Field(default=6, ge=1, le=11)
    dtim: int = Field(default=1, ge=1, le=255)
    beacon_ms: float = Field(default=102.4, ge=1, le=60_000)
    air_rate_mbit_s: float = Field(default=11, ge=0.1, le=1000)

    join_s: float | None = Field(default=None, ge=0, le=60)
    """If set, it replaces the steps of the join, as the median of a log-normal distribution."""
    join_spread: float = Field(default=0.15, ge=0, le=2)
    """The standard deviation of the logarithm of DHCP's time or, if `join_s` is set, of the join's."""
    scan_channel_ms: Milliseconds = 120
    scan_passive_channel_ms: Milliseconds = 360
    scan_gap_ms: Milliseconds = 30
    scan_networks_ms: Milliseconds = 2340
    scan_retry_ms: float = Field(default=1000, ge=1, le=60_000)
    key_ms: Milliseconds = 890
    association_ms: Milliseconds = 50
    slow_join_share: float = Field(default=0.1, ge=0, le=1)
    slow_join_ms: Milliseconds = 1000
    dhcp_ms: Milliseconds = 500

    modem_sleep_after_ms: Milliseconds = 7500
    traffic_hold_ms: Milliseconds = 1500
    modem_sleep_beacon_ms: Milliseconds = 3
    light_sleep_beacon_ms: Milliseconds = 4
    light_sleep_wake_ms: Milliseconds = 4
    deep_sleep_tail_ms: Milliseconds = 100
    instant_sleep_tail_ms: Milliseconds = 5
    console_drain_ms: Milliseconds = 500

    flash_erase_ms: Milliseconds = 45
    flash_page_ms: Milliseconds = 0.7

    boot_ma: Milliamperes = 35
    rf_calibration_ma: Milliamperes = 120
    rf_off_idle_ma: Milliamperes = 16
    rf_off_busy_ma: Milliamperes = 20
    rf_off_idle_160mhz_ma: Milliamperes = 18
    rf_off_busy_160mhz_ma: Milliamperes = 24
    radio_on_ma: Milliamperes = 70
    """With an idle processor at 80 MHz. A busy or faster one adds what it adds with the radio off."""
    transmit_ma: Milliamperes = 170
    light_sleep_ma: Milliamperes = 1.0
    """The current of light sleep between beacons."""
    forced_light_sleep_ma: Milliamperes = 0.4
    flash_extra_ma: Milliamperes = 15
    deep_sleep_ma: Milliamperes = 0.02

    def changed(self) -> dict[str, str]:
        """The figures that differ from their defaults."""
        return {
            name: f"{getattr(self, name):g}"
            for name, known in ChipSettings.model_fields.items()
            if getattr(self, name) != known.default
        }
