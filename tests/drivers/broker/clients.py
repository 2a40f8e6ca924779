"""MQTT clients that share no code with the drivers."""

import socket
import ssl
import subprocess
import time

CONNECT = b"\x10\x0c\x00\x04MQTT\x04\x02\x00\x3c\x00\x00"


def publish_packet(topic, payload):
    body = len(topic).to_bytes(2) + topic.encode() + payload
    return bytes([0x30, len(body)]) + body


def unix(endpoint):
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(str(endpoint.unix_socket))
    connection.settimeout(20)
    return connection


def context(endpoint, *, ca=None, ciphers=None):
    made = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    made.verify_flags |= ssl.VERIFY_X509_STRICT
    made.maximum_version = ssl.TLSVersion.TLSv1_2
    made.load_verify_locations(ca or endpoint.credentials.ca)
    if endpoint.credentials.client_certificate:
        made.load_cert_chain(endpoint.credentials.client_certificate, endpoint.credentials.client_key)
    if ciphers:
        made.set_ciphers(ciphers)
    return made


def handshake(endpoint, made, **options):
    with unix(endpoint) as connection:
        return made.wrap_socket(connection, server_hostname=endpoint.address, **options)


def mosquitto_pub(endpoint, topic, payload, *options):
    """By TCP, at QoS 1. Returns whether the broker took it."""
    argv = ["mosquitto_pub", "-h", endpoint.address, "-p", endpoint.port, "-q", 1, "-t", topic, "-m", payload]
    if endpoint.username:
        argv += ["-u", endpoint.username, "-P", endpoint.password]
    if credentials := endpoint.credentials:
        argv += ["--cafile", credentials.ca]
        if credentials.client_certificate:
            argv += ["--cert", credentials.client_certificate, "--key", credentials.client_key]
    return subprocess.run([*map(str, argv), *options], timeout=30).returncode == 0


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)
