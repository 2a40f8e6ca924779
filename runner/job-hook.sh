#!/bin/sh
# Runs before and after every job. Before one, a rig that cannot be cleared fails the job.
case ${GITHUB_EVENT_NAME:-} in
pull_request*)
    # A fork can edit a workflow to ask for this runner, and no workflow of ours could stop that.
    echo "this rig runs no job that a pull request started; a maintainer starts mqtls-rig.yml instead" >&2
    exit 1
    ;;
esac
# The runner gives a hook no time limit of its own.
exec timeout --kill-after=10 900 /opt/mqtls/bin/mqtls reset
