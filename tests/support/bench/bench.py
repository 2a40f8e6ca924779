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
from tests.support.bench.power import VOLTS
from tests.support.bench.probe import Probe
from tests.support.ppk2 import Ppk2
from tests.support.wt310 import Wt310


@dataclass
class Bench:
    rig: Path
    environment: dict[str, str]
    namespace: netns.Namespace
    chip: Chip
    adapter: Adapter
    meter: Wt310 | Ppk2

    def command(self, *argv):
        """The command line that runs a program on the bench's network, with its rig file as the default."""
        return self.namespace.command("env", *(f"{k}={v}" for k, v in self.environment.items()), *argv)

    @contextmanager
    def linux_radio(self):
        """Moves the radio to a namespace of its own, which a Linux program joins as it would a network."""
        with netns.namespace() as air:
            self.namespace.run("ip", "link", "set", "dev", RADIO_INTERFACE, "netns", air.pid)
            script = f"address add 10.77.0.2/16 dev {RADIO_INTERFACE}\nlink set dev {RADIO_INTERFACE} up\n"
            air.run("ip", "-batch", "-", script=script)
            self.environment["MQTLS_WIFI_SSID"] = air.path
            yield

    def unplug(self):
        self.adapter.unplug()

    def plug(self):
        with self.namespace.entered():
            self.adapter.plug()

    def restart_meter(self):
        self.meter.kill()
        with self.namespace.entered():
            self.meter = Wt310(self.chip.power.energy_j, port=self.meter.port).__enter__()


def _device(chip, tables, folder, stack):
    if tables.get("device", {}).get("kind") == "command":
        probe = stack.enter_context(Probe(chip, folder))
        return {"flash": probe.command('flash "$MQTLS_IMAGE"'), "reset": probe.command("reset")}
    if chip.model.chip == "esp8266":
        return {"kind": "esp8266", "mac": chip.mac.hex(":"), "build": image.build_command()}
    return {"kind": "esp32", "mac": chip.mac.hex(":"), "chip": chip.model.chip}


@contextmanager
def open_bench(folder, *, container=False, model=None, name=None, **tables):
    """Needs root, or a user namespace. `tables` adds keys to the rig file's, as in device={"mac": ...}.

    The kinds `command` and `ppk2` there, and the model's chip, choose what is put on the bench.
    """
    with ExitStack() as stack:
        namespace = stack.enter_context(network())
        with namespace.entered():
            chip = stack.enter_context(Chip(model, interface=RADIO_INTERFACE))
            adapter = stack.enter_context(Adapter(chip))
            if tables.get("meter", {}).get("kind") == "ppk2":
                chip.switch(False)
                meter = stack.enter_context(Ppk2(chip.power.amperes, chip.switch))
                metered = {"port": meter.port, "supply_v": VOLTS}
            else:
                meter = Wt310(chip.power.energy_j).__enter__()
                metered = {"kind": "wt310", "resource": meter.resource}
                stack.callback(lambda: bench.meter.kill())
        rig = Path(folder, "bench.toml").absolute()
        environment = {"MQTLS_RIG": str(rig), "MQTLS_WIFI_SSID": SSID, "MQTLS_WIFI_PASSWORD": PASSWORD}
        bench = Bench(rig, environment, namespace, chip, adapter, meter)
        broker = {"kind": "process"}
        if container:
            environment |= stack.enter_context(docker.daemon(namespace))
            broker = {"kind": "container", "image": docker.IMAGE}
        own = {
            "device": {"emulated": True, "port": adapter.url} | _device(chip, tables, folder, stack),
            "broker": broker | {"address": HOST_ADDRESS},
            "link": {"kind": "nftables", "interface": HOST_INTERFACE},
            "meter": {"emulated": True} | metered,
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
