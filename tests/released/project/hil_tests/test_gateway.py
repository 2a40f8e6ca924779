"""Suarez-Albela 2017, sections 4.2-4.4: what RSA, ECDSA and gzip cost a gateway and its clients.

The size of an effect belongs to the paper's Orange Pi, so these test its direction, and show its size.
"""

from dataclasses import replace
from functools import partial
from itertools import product

import pytest

from pytest_mqtls import HttpLoad, all_of, falls, rises
from pytest_mqtls.errors import MissingPart

pytestmark = pytest.mark.gateway
claim = pytest.mark.claim
both_servers = pytest.mark.parametrize("server", ["nginx", "apache"])

RSA, ECDSA = "ecdhe-rsa", "ecdhe-ecdsa"
LARGE = 131_072
PAYLOADS = [2**power for power in range(5, 18)]
CLIENTS = [2**power for power in range(1, 8)]


@pytest.fixture
def load(server, full_grid):
    """Table 5's cell, unless told otherwise: 512 bytes to 32 clients."""
    return partial(HttpLoad, server, clients=32, requests=200 if full_grid else None)


@pytest.fixture
def grid(load, full_grid):
    """Every combination of the values given under --mqtls-full, and otherwise the first."""

    def cells(**axes):
        loads = [load(**dict(zip(axes, values, strict=True))) for values in product(*axes.values())]
        return loads if full_grid else loads[:1]

    return cells


def energy(rig, load, side="server"):
    return rig.metric("energy_per_request", load, side=side)


def ecdsa_over_rsa(rig, load, side="server"):
    return energy(rig, replace(load, tls=ECDSA), side) / energy(rig, replace(load, tls=RSA), side)


def gzip_over_none(rig, load, side="server"):
    return energy(rig, replace(load, gzip=True), side) / energy(rig, load, side)


def is_modelled(rig, load):
    return rig.measure(load, trials=1)["server_power"].modelled


@claim("S01")
def test_serving_draws_more_power_than_idling(rig):
    loads = [HttpLoad("nginx", clients=0), HttpLoad("nginx")]
    assert rises(rig.metric("power", load, side="server") for load in loads)


@claim("S01")
def test_https_draws_more_power_than_http(rig):
    http, https = HttpLoad("nginx"), HttpLoad("nginx", tls=ECDSA)
    verdict = rig.ratio("power", https, http, side="server").greater_than(1)
    if verdict.outcome == "refuted" and is_modelled(rig, http):
        pytest.xfail("modelled power is only the share of the cores that the server got")
    assert verdict


@claim("S02")
def test_idle_power_is_stable(rig, full_grid):
    idle = HttpLoad("nginx", clients=0, idle_s=10 if full_grid else 1)
    if is_modelled(rig, idle):
        raise MissingPart("this checks a real meter and its host: give [hosts.server] an INA219")
    # One after the other, since interleaving would cancel the drift that is looked for.
    tenths = [rig.measure(replace(idle, label=f"tenth {n}"), trials=6)["server_power"] for n in range(1, 11)]
    assert tenths[-1].value == pytest.approx(tenths[0].value, rel=0.02)


@claim("S03", published="about 0.5")
@both_servers
def test_ecdsa_saves_the_server_energy_with_two_clients(rig, grid):
    cells = grid(clients=[2], payload_bytes=[512, 32, 64, 128, 256, 1024])
    assert all_of(ecdsa_over_rsa(rig, cell).less_than(0.9) for cell in cells)


@claim("S04", published="0.37-0.40")
@both_servers
def test_ecdsa_saves_the_server_energy_with_many_clients(rig, grid):
    cells = grid(clients=[32, 16, 64, 128], payload_bytes=[512, 32, 64, 128, 256, 1024])
    assert all_of(ecdsa_over_rsa(rig, cell).less_than(0.9) for cell in cells)


@claim("S05", published="about 0.6 at 128 kB, against 0.4")
@both_servers
def test_a_large_payload_shrinks_the_saving_but_leaves_some(rig, grid):
    verdicts = []
    for cell in grid(clients=[16, 128]):
        small, large = (ecdsa_over_rsa(rig, replace(cell, payload_bytes=size)) for size in (512, LARGE))
        verdicts += [large.greater_than(small), large.less_than(1)]
    assert all_of(verdicts)


@claim("S06", published="about 2.4")
@both_servers
def test_ecdsa_serves_more_requests_a_second(rig, grid):
    cells = grid(tls=[ECDSA], clients=[32, 8, 16, 64, 128])
    verdict = all_of(
        rig.ratio("request_rate", cell, replace(cell, tls=RSA)).greater_than(1) for cell in cells
    )
    if verdict.outcome == "refuted" and "Siege" in str(verdict):
        pytest.xfail("the claim is about a server that is the bottleneck, and here Siege held it back")
    assert verdict


@claim("S07")
@both_servers
def test_http_serves_more_requests_a_second_than_ecdsa(rig, grid):
    cells = grid(clients=[32, 2, 4, 8, 16, 64, 128])
    assert all_of(rig.ratio("request_rate", cell, replace(cell, tls=ECDSA)).greater_than(1) for cell in cells)


@claim("S08", decides=False)
@pytest.mark.parametrize("server", ["nginx"])
def test_throughput_is_level_from_eight_clients(rig, grid):
    cells = grid(tls=[ECDSA, RSA], clients=[16, 32, 64, 128])
    assert all_of(rig.ratio("request_rate", cell, replace(cell, clients=8)).equivalent(0.1) for cell in cells)


@claim("S09", decides=False)
@pytest.mark.parametrize("server", ["apache"])
def test_apache_slows_down_with_many_clients(rig, grid):
    assert all_of(
        falls(rig.metric("request_rate", replace(cell, clients=clients)) for clients in (8, 128))
        for cell in grid(tls=[ECDSA, RSA])
    )


@claim("S10", published="2-2.5")
@both_servers
def test_a_request_costs_the_server_more_with_rsa(rig, grid):
    cells = grid(tls=[RSA], clients=[32, 2, 4, 8, 16, 64, 128])
    assert all_of(energy(rig, cell).greater_than(energy(rig, replace(cell, tls=ECDSA))) for cell in cells)


@claim("S11", decides=False, published="0.82-0.84")
@both_servers
def test_ecdsa_saves_the_client_energy(rig, grid):
    assert all_of(
        ecdsa_over_rsa(rig, cell, "client").less_than(0.9) for cell in grid(clients=[32, 2, 16, 128])
    )


@claim("S12", published="0.38 against 0.83")
@both_servers
def test_the_server_saves_more_than_the_client(rig, load):
    assert ecdsa_over_rsa(rig, load(), "server").less_than(ecdsa_over_rsa(rig, load(), "client"))


@claim("S13", published="0.52-0.54")
@both_servers
def test_ecdsa_saves_energy_over_both_sides(rig, load):
    ecdsa, rsa = (energy(rig, load(tls=tls)) + energy(rig, load(tls=tls), "client") for tls in (ECDSA, RSA))
    assert ecdsa.less_than(rsa)


@claim("S14", published="23-24")
@both_servers
def test_even_ecdsa_costs_the_server_more_than_http(rig, load):
    assert energy(rig, load(tls=ECDSA)).greater_than(energy(rig, load()))


@claim("S15")
@both_servers
def test_a_large_payload_costs_more(rig, grid):
    assert all_of(
        rises(energy(rig, replace(cell, payload_bytes=size)) for size in (512, LARGE))
        for cell in grid(tls=[None, ECDSA, RSA], clients=[16, 2, 128])
    )


# Being within 10% is a size, with no direction to carry over.
@claim("S16", decides=False, published="1.004-1.055")
@both_servers
def test_gzip_costs_a_tls_server_little_on_small_payloads(rig, grid):
    cells = grid(tls=[RSA, ECDSA], clients=[16], payload_bytes=[512, 256, 1024, 2048])
    assert all_of(gzip_over_none(rig, cell).equivalent(0.1) for cell in cells)


@claim("S17", published="2.2-4.4")
@both_servers
def test_gzip_costs_the_server_more_on_a_large_payload(rig, grid):
    cells = grid(tls=[ECDSA, RSA, None], clients=[16], payload_bytes=[LARGE])
    assert all_of(gzip_over_none(rig, cell).greater_than(1) for cell in cells)


@claim("S18", published="1.04-1.61")
@both_servers
def test_gzip_costs_the_client_more_on_a_large_payload(rig, grid):
    cells = grid(tls=[ECDSA, RSA], clients=[16], payload_bytes=[LARGE, 65_536, 32_768])
    assert all_of(gzip_over_none(rig, cell, "client").greater_than(1) for cell in cells)


@claim("S19", published="2.2-4.4 against 1.2-1.9")
@both_servers
def test_gzip_costs_the_server_more_than_the_client(rig, grid):
    cells = grid(tls=[ECDSA, RSA, None], clients=[16], payload_bytes=[LARGE])
    assert all_of(
        gzip_over_none(rig, cell).greater_than(gzip_over_none(rig, cell, "client")) for cell in cells
    )


@both_servers
@pytest.mark.parametrize("gzip", [False, True])
def test_the_published_grid(rig, load, full_grid, gzip):
    """The paper's 1092 cells, each run once as there. A request that fails is a rig fault."""
    if not full_grid:
        pytest.skip("takes hours: --mqtls-full")
    for tls, clients, size in product([None, RSA, ECDSA], CLIENTS, PAYLOADS):
        cell = load(tls=tls, clients=clients, payload_bytes=size, gzip=gzip)
        (trial,) = rig.measure(cell, trials=1).trials
        assert trial.values["requests"] == 200 * clients
