#!/bin/sh
# The runner calls this before and after every job. It refuses a pull request's job, and clears the rig.

# To the runner a hook is an ordinary step. If it only failed, steps with `if: always()` and the `pre:` steps
# of actions would still run. So it kills the process that runs the job's steps, which is one of its parents.
end_the_job() {
    process=$PPID
    while [ "${process:-0}" -gt 1 ]; do
        if [ "$(cat "/proc/$process/comm")" = Runner.Worker ]; then
            kill -KILL "$process"
            return
        fi
        process=$(sed -n 's/^PPid:[[:space:]]*//p' "/proc/$process/status")
    done
    echo "The hook found no Runner.Worker to end, so this job's later steps may still run." >&2
}

case ${GITHUB_EVENT_NAME:-} in
pull_request*)
    # A fork can edit a workflow to ask for this runner, and no workflow of ours could stop that.
    echo "This rig runs no job that a pull request started. A maintainer starts mqtls-rig.yml instead." >&2
    end_the_job
    exit 1
    ;;
esac
# The runner gives a hook no time limit of its own.
exec timeout --kill-after=10 900 /opt/mqtls/bin/mqtls reset
