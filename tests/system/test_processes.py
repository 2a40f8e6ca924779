import psutil

from pytest_mqtls.system import processes


def test_a_program_gets_its_input_and_gives_both_outputs():
    done = processes.run(["sh", "-c", "cat; echo oh >&2; exit 3"], 30, stdin=b"\xffin")
    assert done == processes.Done(3, b"\xffin", b"oh\n")


def test_only_the_end_of_a_long_output_is_kept():
    done = processes.run(["sh", "-c", "seq 1000; echo oh >&2"], 30, merge_errors=True, kept_bytes=8)
    assert done.output == "1000\noh\n"


def test_the_limit_ends_a_program_and_what_it_started():
    done = processes.run(["sh", "-c", "sleep 60 & echo $!; wait"], 1)
    assert done.status is None
    left = [process for process in psutil.process_iter() if process.pid == int(done.output)]
    _, alive = psutil.wait_procs(left, timeout=1)
    assert all(process.status() == psutil.STATUS_ZOMBIE for process in alive)
