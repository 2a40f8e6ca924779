"""`mqtls certs`: makes a rig's certificates, and tells a sketch how to reach its broker."""

from collections.abc import Mapping
from pathlib import Path

import click

from pytest_mqtls.cli._shared import PATH, rig_option
from pytest_mqtls.drivers.device import header as sketch_header
from pytest_mqtls.errors import BadInput
from pytest_mqtls.rig import rigfile
from pytest_mqtls.roles import Endpoint, Site
from pytest_mqtls.system.clock import WallClock


@click.command("certs")
@rig_option
@click.option("--header", type=PATH, help="Write address, ports, CA and logins to this C header.")
def command(rig: Path | None, header: Path | None) -> None:
    """Make the rig's certificates, and list its broker's ports."""
    spec = rigfile.load(rig)
    if header and not (spec.virtual or spec.setting("broker", "address")):
        raise BadInput(
            "a sketch needs a broker that it can reach: give --rig a file that sets broker.address"
        )
    choice = spec.choices["broker"]
    if not hasattr(choice.driver.module, "endpoints"):
        raise BadInput(f"{choice.driver} cannot list its ports and certificates")
    site = Site(spec.name, WallClock(), spec.state, spec.state, spec.base)
    endpoints: Mapping[str, Endpoint] = choice.driver.module.endpoints(choice.settings, site)
    for name, endpoint in endpoints.items():
        where = f"{endpoint.address}:{endpoint.port}" if endpoint.port else "unix socket"
        click.echo(f"{name:15} {where:21} {endpoint.credentials.ca if endpoint.credentials else ''}".rstrip())
    if header:
        users_ca = spec.setting("broker", "ca")
        wifi = sketch_header.ANY_NETWORK if spec.virtual else sketch_header.network_of_the_rig()
        sketch_header.write(header, endpoints, spec.base / users_ca.expanduser() if users_ca else None, wifi)
        click.echo(f"wrote {header}")
