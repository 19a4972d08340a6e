"""What a program that may be copied anywhere needs. tests/ship tries the packages themselves."""

import shutil
import subprocess

import pytest

from lab import net


def test_it_takes_no_function_that_came_with_glibc_2_35_or_2_36():
    """base/linux.h has those. A newer glibc's headers choose newer versions by themselves."""
    symbols = subprocess.check_output(["nm", "--dynamic", net.OUTGATE], text=True).split()
    assert any("@GLIBC_" in symbol for symbol in symbols)
    assert [symbol for symbol in symbols if symbol.endswith(("@GLIBC_2.35", "@GLIBC_2.36"))] == []


@pytest.mark.each_user
def test_a_workload_cannot_replace_the_program_in_its_workspace(outgate):
    program = outgate.mkdir("work/unpacked") / "outgate"
    shutil.copy(net.OUTGATE, program)
    script = "echo ran; rm -f unpacked/outgate || mv unpacked/outgate old || mv unpacked old"
    task = outgate.spawn(program, "run", "--", "sh", "-c", script).wait()
    assert (task.stdout, task.returncode) == ("ran\n", 1)
    assert program.exists()
