"""The demo shows what it says."""

import re
import subprocess


def test_the_demo(lab, request):
    output = subprocess.check_output([request.config.rootpath / "examples/demo.sh"], text=True,
                                     stderr=subprocess.STDOUT)
    assert "hello from example.com" in output
    assert re.search(r" deny +no\.test:80 +not_listed", output) and '"reason":"metadata"' in output
    assert {event["host"] for event in lab.seen("http")} == {"example.com"}
