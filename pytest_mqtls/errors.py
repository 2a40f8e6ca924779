"""What can go wrong. None is an AssertionError, so no xfail mistakes one for a refuted claim.

Each message names the cause and, where there is one, the fix. It is shown without a traceback.
"""


class MqtlsError(Exception):
    """Base of every error that this package raises on purpose."""

    build_name = ""
    """In a gate, whether it came from the base or from the candidate."""


class BadInput(MqtlsError, ValueError):
    """An option, argument or file is wrong."""


class RigFault(MqtlsError):
    """The rig is broken or not set up. It says nothing about the firmware."""


class PassingFault(RigFault):
    """A rig fault from which the driver has recovered, so the same block may be tried again."""


class SpoiledTrials(RigFault):
    """The rig has been wrong for some time, so the run's earlier trials must not be resumed from."""


class NeverConnected(RigFault):
    """No loss-free cycle reached the broker. Where another build does, that is the firmware's failure."""


class MissingPart(MqtlsError):
    """The rig lacks something optional that this test needs."""


class FirmwareFailure(MqtlsError):
    """The firmware did not build, crashed, or cannot do its job on a rig that works."""


class Inconclusive(MqtlsError):
    """The band still straddles the bound."""


class NotCompared(MqtlsError):
    """A gate had no base to compare with, or no time left tonight. That is neither a pass nor a failure."""
