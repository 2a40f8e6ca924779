"""The bench's network: a namespace with a veth pair, whose far end is the boards' radio."""

from contextlib import contextmanager

from tests.support import netns

HOST_ADDRESS = "10.77.0.1"
HOST_INTERFACE, RADIO_INTERFACE = "bench0", "radio0"

# Both ends have one address and neither asks for it, so no board needs ARP.
# The route names Linux's usual congestion control, since a kernel may be built with another default.
_SCRIPT = f"""\
link add name {HOST_INTERFACE} type veth peer name {RADIO_INTERFACE}
link set dev {HOST_INTERFACE} address 02:00:00:00:00:01 arp off addrgenmode none gso_max_segs 1
link set dev {RADIO_INTERFACE} address 02:00:00:00:00:01 arp off addrgenmode none
address add {HOST_ADDRESS}/16 dev {HOST_INTERFACE} noprefixroute
link set dev {HOST_INTERFACE} up
link set dev {RADIO_INTERFACE} up
route add 10.77.0.0/16 dev {HOST_INTERFACE} src {HOST_ADDRESS} congctl cubic
"""


@contextmanager
def network():
    with netns.namespace() as namespace:
        namespace.run("ip", "-batch", "-", script=_SCRIPT)
        namespace.run("ethtool", "-K", HOST_INTERFACE, "tx", "off")  # or lwIP gets unfinished checksums
        # Debian's lwIP would scale its window, which the board's does not.
        namespace.run("sh", "-c", "echo 0 > /proc/sys/net/ipv4/tcp_window_scaling")
        yield namespace
