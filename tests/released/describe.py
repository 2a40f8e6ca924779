"""A pytest file that writes the package's public surface to `surface.json` in the current folder.

It runs in a scratch project, so that it sees the objects that the fixtures really give. Each key is a name.
Its value is null, or a list of [name, kind, default] if it takes arguments. Commands and the rig file's
tables are written like functions, whose arguments are their flags and keys.
"""

import inspect
import json
from collections.abc import Mapping
from pathlib import Path

import click
import pytest

import pytest_mqtls
from pytest_mqtls import Conditions, HttpLoad, MqttLoad, Product, Scenario, Tls, cli, errors

REQUIRED, OPTIONAL = "required", "optional"
OPERATORS = [
    f"__{name}__"
    for name in (
        *("add", "radd", "sub", "rsub", "mul", "rmul", "truediv", "rtruediv"),
        *("bool", "getitem", "iter", "len"),
    )
]


def arguments(function):
    return [
        [each.name, each.kind.name, REQUIRED if each.default is each.empty else repr(each.default)]
        for each in inspect.signature(function).parameters.values()
    ]


def exported():
    for name, value in [
        *((name, getattr(pytest_mqtls, name)) for name in pytest_mqtls.__all__),
        *((f"errors.{name}", value) for name, value in inspect.getmembers(errors, inspect.isclass)),
    ]:
        if inspect.isclass(value) and issubclass(value, Exception):
            yield from ((f"{name} is caught as {base.__name__}", None) for base in value.__mro__[:-2])
        else:
            yield name, arguments(value)


def members(label, value):
    inherited = dir(Mapping) if isinstance(value, Mapping) else ()
    for name in dir(value):
        if name in OPERATORS or (name in inherited and not name.startswith("_")):
            yield f"{label}.{name}", None
        elif not name.startswith("_"):
            member = getattr(value, name)
            yield f"{label}.{name}", arguments(member) if callable(member) else None


def command_line(label, command):
    flags = []
    for each in command.params:
        need = REQUIRED if each.required else OPTIONAL
        if isinstance(each, click.Argument):
            flags.append([f"argument {sum('ONLY' in flag[1] for flag in flags)}", "POSITIONAL_ONLY", need])
        else:
            takes = "" if each.is_flag else " VALUE"
            flags += [[name + takes, "FLAG", need] for name in (*each.opts, *each.secondary_opts)]
        for choice in getattr(each.type, "choices", ()):
            yield f"{label} {each.opts[0]}={choice}", None
    yield label, flags
    if isinstance(command, click.Group):
        for name in command.list_commands(None):
            yield from command_line(f"{label} {name}", command.get_command(None, name))


def rig_file_tables():
    from pytest_mqtls.rig import registry, rigfile

    yield "rig file", rigfile._Top
    for role in registry.ROLES:
        for kind in registry.kinds(role):
            yield f"rig file [{role}] {kind}", registry.find(role, kind).settings_type


def table_keys(label, schema, definitions):
    """Walks a table's JSON schema, into nested tables and down to each word that a key may be set to."""
    if "$ref" in schema:
        schema = definitions[schema["$ref"].rpartition("/")[2]]
    for word in (*schema.get("enum", ()), *schema.get("propertyNames", {}).get("enum", ())):
        yield f"{label} {word}", None
    for alternative in (*schema.get("anyOf", ()), *schema.get("oneOf", ())):
        yield from table_keys(label, alternative, definitions)
    if keys := schema.get("properties"):
        label = f"{label} {keys.get('kind', {}).get('const', '')}".strip()
        required = schema.get("required", ())
        yield label, [[key, "KEY", REQUIRED if key in required else OPTIONAL] for key in keys]
        for key, value in keys.items():
            yield from table_keys(f"{label} {key}", value, definitions)


def plugin(request):
    config = request.config
    ours = config.pluginmanager.get_plugin("mqtls")
    for name, value in vars(ours).items():
        if (fixture := getattr(value, "_fixture_function_marker", None)) and not name.startswith("_"):
            yield f"fixture {name}", None
            if fixture.scope == "session":  # so that a user's own session fixture can ask for it
                yield f"fixture {name} lasts for the session", None

    parser = pytest.Parser(_ispytest=True)
    ours.pytest_addoption(parser)
    for option in parser.getgroup("mqtls").options:
        yield from ((f"option {name} as {option.dest}", None) for name in option.names())
        yield from ((f"option {option.dest}={word}", None) for word in option.attrs().get("choices") or ())
    yield from ((f"ini key {name}", None) for name in parser._inidict)

    before = len(config.getini("markers"))
    ours.pytest_configure(config)
    for line in config.getini("markers")[before:]:
        name, _, listed = line.partition(":")[0].partition("(")
        yield f"marker {name}", arguments(eval(f"lambda {listed[:-1]}: None"))


def test_describe(request, rig, esp8266, broker, netem, power_meter):
    scenario = Scenario("odp")
    with netem.impair(Conditions(loss=0)) as counts:
        (cycle,) = esp8266.run(scenario, 1, 0)
    quantity, measurement = rig.metric("awake_time", scenario), rig.measure(scenario, trials=6)
    verdict, endpoint = quantity.greater_than(0), broker.endpoint(Tls("ecdhe-ecdsa"))
    assert verdict
    objects = {
        "rig": rig,
        "quantity": quantity,
        "verdict": verdict,
        "measurement": measurement,
        "estimate": measurement["awake_time"],
        "trial": measurement.trials[0],
        "esp8266": esp8266,
        "cycle": cycle,
        "broker": broker,
        "endpoint": endpoint,
        "credentials": endpoint.credentials,
        "message": broker.messages("#", 0)[0],
        "netem": netem,
        "counts": counts,
        "power_meter": power_meter,
        "accuracy": power_meter.accuracy,
    }
    workloads = (scenario, Tls("ecdhe-rsa"), Conditions(), HttpLoad("nginx"), MqttLoad())
    for value in (*workloads, Product(image="sketch.bin", topic="state", period_s=60)):
        objects[type(value).__name__] = value

    surface = dict([*exported(), *plugin(request), *command_line("mqtls", cli.main)])
    surface.update((f"metric {name}", None) for name in measurement)
    for label, value in objects.items():
        surface.update(members(label, value))
    for label, model in rig_file_tables():
        schema = model.model_json_schema()
        surface.update({label: []}, **dict(table_keys(label, schema, schema.get("$defs", {}))))
    lines = [f"{json.dumps(name)}: {json.dumps(surface[name])}" for name in sorted(surface)]
    Path("surface.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
