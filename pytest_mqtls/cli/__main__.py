from pytest_mqtls.cli import main

main(prog_name="mqtls")
