"""What changed in Python 3.15, and what a free-threaded Python does differently."""

import pytest
from pythons import newest_python_fixture  # noqa: F401


@pytest.mark.parametrize("engine", ["trace", "cprofile"])
def test_the_program_sees_no_frame_of_the_runner_and_leaves_a_dump(newest_python, engine):
    source = """
        import gc, traceback
        def work():
            gc.collect()  # which must not free what the hidden frames use
            print([frame.name for frame in traceback.extract_stack()])
        work(), work()
        raise KeyError
    """
    ours = newest_python.profile(source, "--engine", engine, status=1)
    plain = newest_python.run("app.py", status=1)
    assert (ours.stdout, ours.stderr) == (plain.stdout, plain.stderr)
    assert newest_python.stats()["work"].calls == 2
