"""The user's own certificate, as a public authority would issue it."""

import shutil
from contextlib import contextmanager
from itertools import product

import pytest
from cryptography.hazmat.primitives.hashes import SHA256

from pytest_mqtls.errors import BadInput
from pytest_mqtls.virtual.host import costs
from pytest_mqtls.workloads.scenario import CURVES, Scenario, Tls
from tests.support import public_chains
from tests.support.public_chains import Shape
from tests.support.virtual import Bench, site_and_broker


@pytest.fixture
def serving(shared, tmp_path):
    @contextmanager
    def serve(shape, **settings):
        shutil.copytree(shared[0].state / "certs", tmp_path / "state" / "certs")
        with site_and_broker(tmp_path, **public_chains.write(tmp_path, shape), **settings) as both:
            yield Bench(*both)

    return serve


def wake(bench, tls):
    result = bench.run(Scenario("odp", tls=tls, period_s=60), 1)
    return result.cycles[0], result.delivered[0]


@pytest.mark.parametrize(
    ("shape", "suite", "bits", "signatures"),
    [
        (
            Shape("rsa4096", "rsa2048", "rsa2048", SHA256),
            "static-rsa",
            2048,
            ["rsa4096_public", "rsa2048_public"],
        ),
        (Shape("rsa4096", "rsa4096", "rsa4096"), "ecdhe-rsa", 4096, ["rsa4096_public"] * 2),
        (
            Shape("rsa4096", "p384", "p256", name="*.example.org"),
            "ecdhe-ecdsa",
            2048,
            ["rsa4096_public", "p384_verify"],
        ),
        (Shape("p384", "p384", "p384"), "ecdhe-ecdsa", 2048, ["p384_verify"] * 2),
    ],
    ids=lambda value: str(value) if isinstance(value, Shape) else "",
)
def test_the_chain_is_validated_and_each_signature_is_paid_for(serving, shape, suite, bits, signatures):
    with serving(shape) as bench:
        pinned, pinned_delivered = wake(bench, Tls(suite, rsa_bits=bits))
        chained, delivered = wake(bench, Tls(suite, rsa_bits=bits, chain=True))
    assert (pinned.error, chained.error, pinned_delivered, delivered) == ("", "", True, True)
    instructions = sum(costs.instructions()[name] for name in signatures)
    assert chained.connect_s - pinned.connect_s == pytest.approx(instructions * 1.5 / 80e6, abs=0.05)


def test_a_p384_key_leaves_the_curve_of_the_key_exchange_free(serving):
    with serving(Shape("p384", "p384", "p384")) as bench:
        for curve, suite, client in product(CURVES, ("ecdhe-ecdsa", "ecdhe-rsa"), (False, True)):
            tls = Tls(suite, curve=curve, chain=True, client_certificate=client)
            if (curve, suite, client) == ("P-384", "ecdhe-ecdsa", True):
                with pytest.raises(BadInput, match="leave the curve"):
                    wake(bench, tls)
            else:
                cycle, delivered = wake(bench, tls)
                assert (cycle.curve, delivered) == (curve, True)


def test_an_address_that_the_certificate_lacks_names_the_keys_to_set(serving):
    with serving(Shape("p384", "p384", "p256"), address="127.0.0.1") as bench:
        cycle, _ = wake(bench, Tls("ecdhe-ecdsa", chain=True))
    assert "broker.address" in cycle.error


def test_rsa_4096_is_never_measured_on_a_smaller_key(bench):
    with pytest.raises(BadInput, match=r"broker\.certificate"):
        wake(bench, Tls("ecdhe-rsa", rsa_bits=4096))
