"""Puts the bench together, and writes its rig file.

with open_bench(folder) as bench:
    subprocess.run(bench.command("pytest", "hil_tests"))
    bench.unplug()
"""

import json
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.support import docker, netns
from tests.support.bench import image
from tests.support.bench.adapter import Adapter
from tests.support.bench.chip import PASSWORD, SSID, Chip
from tests.support.bench.network import HOST_ADDRESS, HOST_INTERFACE, RADIO_INTERFACE, network
from tests.support.wt310 import Wt310


@dataclass
class Bench:
    rig: Path
    environment: dict[str, str]
    namespace: netns.Namespace
    chip: Chip
    adapter: Adapter
    meter: Wt310

    def command(self, *argv):
        """The command line that runs a program on the bench's network, with its rig file as the default."""
        return self.namespace.command("env", *(f"{k}={v}" for k, v in self.environment.items()), *argv)

    def unplug(self):
        self.adapter.unplug()

    def plug(self):
        with self.namespace.entered():
            self.adapter.plug()

    def restart_meter(self):
        self.meter.kill()
        with self.namespace.entered():
            self.meter = Wt310(self.chip.power.energy_j, port=self.meter.port).__enter__()


@contextmanager
def open_bench(folder, *, container=False, model=None, name=None, **tables):
    """Needs root, or a user namespace. `tables` adds keys to the rig file's: device={"mac": ...}."""
    with ExitStack() as stack:
        namespace = stack.enter_context(network())
        with namespace.entered():
            chip = stack.enter_context(Chip(model, interface=RADIO_INTERFACE))
            adapter = stack.enter_context(Adapter(chip))
            meter = Wt310(chip.power.energy_j).__enter__()
        rig = Path(folder, "bench.toml").absolute()
        environment = {"MQTLS_RIG": str(rig), "MQTLS_WIFI_SSID": SSID, "MQTLS_WIFI_PASSWORD": PASSWORD}
        bench = Bench(rig, environment, namespace, chip, adapter, meter)
        stack.callback(lambda: bench.meter.kill())
        broker = {"kind": "process"}
        if container:
            environment |= stack.enter_context(docker.daemon(namespace))
            broker = {"kind": "container", "image": docker.IMAGE}
        device = {"kind": "esp8266", "emulated": True, "port": adapter.url, "mac": chip.mac.hex(":")}
        own = {
            "device": device | {"build": image.build_command()},
            "broker": broker | {"address": HOST_ADDRESS},
            "link": {"kind": "nftables", "interface": HOST_INTERFACE},
            "meter": {"kind": "wt310", "emulated": True, "resource": meter.resource},
        }
        name = name or f"emulated-{Path(folder).name}"  # runs on rigs of one name wait for each other
        lines = ["format = 1", f"name = {json.dumps(name)}"]
        for role, keys in own.items():
            keys |= tables.get(role, {})
            lines += [
                "",
                f"[{role}]",
                *(f"{key} = {json.dumps(value)}" for key, value in keys.items() if value),
            ]
        rig.write_text("\n".join(lines) + "\n")
        yield bench
