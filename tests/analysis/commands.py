import json

from click.testing import CliRunner

from pytest_mqtls.cli import main


def mqtls(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def document(*arguments):
    result = mqtls(*arguments, "--json")
    assert result.exit_code in (0, 1), result.output
    return json.loads(result.stdout)


def refusal(*arguments):
    result = mqtls(*arguments)
    assert (result.exit_code, result.stdout) == (2, ""), result.output
    return result.stderr
