"""The demo shows what it says."""

import subprocess


def test_the_demo(lab, request):
    output = subprocess.check_output([request.config.rootpath / "examples/demo.sh"], text=True,
                                     stderr=subprocess.STDOUT)
    assert "hello from example.com" in output
    assert '"reason":"not_listed"' in output and '"reason":"metadata"' in output
    assert {event["host"] for event in lab.seen("http")} == {"example.com"}
