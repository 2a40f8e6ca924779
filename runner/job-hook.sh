#!/bin/sh
# Runs before and after every job. Before one, a rig that cannot be cleared fails the job.
# The runner gives a hook no time limit of its own.
exec timeout --kill-after=10 900 /opt/mqtls/bin/mqtls reset
