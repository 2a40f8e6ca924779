import pytest

from pytest_mqtls import Scenario, Tls, units
from pytest_mqtls.errors import BadInput


def test_one_workload_has_one_key_however_it_is_written():
    assert Scenario("odp", tls=Tls("ecdhe-rsa"), period_s=10, loss=0) == Scenario("odp", tls="ecdhe-rsa")
    assert Scenario("odp", period_s=5).key() == Scenario("odp", period_s=5.0).key()
    assert Scenario("odp", label="twin").key() != Scenario("odp").key()


def test_keys_stay_as_stored_histories_have_them():
    scenario = Scenario("odp", tls=Tls("ecdhe-rsa", chain=True), loss=0.15)
    assert scenario.key() == '{"kind":"scenario","loss":0.15,"pattern":"odp","tls":"ecdhe-rsa+chain"}'


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"loss": 15}, r"15% is 0\.15"),
        ({"loss": float("nan")}, "loss must be a number"),
        ({"tls": True}, "tls must be one of None, 'static-rsa'"),
        ({"qos": 3}, "qos must be one of 0, 1, 2"),
        ({"payload_bytes": 5000}, "the firmware's limit"),
        ({"period_s": "10"}, "period_s must be a number"),
    ],
)
def test_a_bad_scenario_is_refused_before_anything_runs(settings, message):
    with pytest.raises(BadInput, match=message):
        Scenario("odp", **settings)


def test_fractions_and_durations_as_people_type_them():
    assert units.parse_fractions("15%, .05,0.15,1e-2") == [0.15, 0.05, 0.01]
    assert [units.parse_duration(text) for text in ("90s", "20m", "1h 30min", "2D")] == [
        90,
        1200,
        5400,
        172800,
    ]
    for text in ("15", "1.5", "-0.1", "nan", "150%", "", "0,1", "0.1,"):
        with pytest.raises(BadInput, match=r"as 0\.15"):
            units.parse_fractions(text)
    with pytest.raises(BadInput, match="write 90s"):
        units.parse_duration("20")
