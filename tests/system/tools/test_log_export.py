"""`log export`, and the examples for jq and for shippers."""

import csv
import glob
import io
import json
import re
from pathlib import Path

import pytest

from logbook import Task, of_everything, of_hostility

SHIPPING = Path(__file__).parents[3] / "examples/shipping"


def export(outgate, form, *tasks):
    outgate.write("a.jsonl", b"".join(map(bytes, tasks)))
    return outgate("log", "export", "--format", form, "a.jsonl").ok()


def flatten(value, path=""):
    if not isinstance(value, dict):
        return {path[1:]: value}
    return {name: leaf for key, inner in value.items()
            for name, leaf in flatten(inner, f"{path}.{key}").items()}


def documents(outgate, form):
    lines = export(outgate, form, of_everything()).splitlines()
    return [flatten(json.loads(line)) for line in lines]


def test_csv(outgate):
    rows = list(csv.DictReader(io.StringIO(export(outgate, "csv", of_everything()))))
    assert len(rows) == 20 and all(None not in row and None not in row.values() for row in rows)
    assert rows[2].items() >= {"addresses": "198.51.100.10 2001:db8:1::10", "count": "1",
                               "node": "runner", "labels": '{"repo":"web","k8s.pod":"p"}'}.items()
    assert (rows[3]["count"], rows[6]["sent"], rows[6]["count"]) == ("3", "700", "")


def test_no_cell_is_a_formula_whichever_separator_the_spreadsheet_expects(outgate):
    tasks = [*of_hostility(), *map(Task, ("+1", "-1", " =1", "\t=1", "\uff1d1", 'a;"=1'))]
    text = export(outgate, "csv", *tasks)
    assert text.count("\n") == 1 + sum(len(task.records) for task in tasks)
    assert "\"'=1+1\"" in text and "\x1b" not in text
    for separator in ",;":
        for row in csv.reader(io.StringIO(text), delimiter=separator):
            assert not [cell for cell in row if re.match('[\\s"]*[-=+@\uff1d]', cell)]


def test_ecs(outgate):
    records = documents(outgate, "ecs")
    for seq, fields in {
        0: {"event.category": ["process"], "event.type": ["start"], "process.args": ["make"]},
        2: {"dns.question.name": "www.ok.test", "dns.response_code": "NOERROR",
            "dns.resolved_ip": ["198.51.100.10", "2001:db8:1::10"], "labels.k8s_pod": "p"},
        3: {"event.type": ["protocol", "denied"], "event.reason": "not_listed", "outgate.count": 3,
            "event.end": "2026-03-01T12:00:03.500000Z", "event.outcome": "failure"},
        6: {"@timestamp": "2026-03-01T12:00:06.000000Z", "destination.domain": "ok.test",
            "destination.ip": "198.51.100.10", "destination.port": 443, "source.bytes": 700,
            "destination.bytes": 9000, "event.duration": 12_000_000, "network.transport": "tcp",
            "observer.hostname": "runner", "outgate.task": "every"},
        7: {"http.request.method": "POST", "url.path": "/a", "url.domain": "ok.test"},
        14: {"network.iana_number": "47"},
        18: {"outgate.colour": "teal", "labels.phase": "test"},
    }.items():
        assert records[seq].items() >= fields.items()


def test_ocsf(outgate):
    records = documents(outgate, "ocsf")
    assert [record["type_uid"] for record in records] == [
        600203, 400301, 400306, 400306, 400306, 400101, 400102, 400206, 400299, 400203, 400105,
        400105, 400103, 400105, 400105, 600208, 99, 99, 99, 600204]
    for seq, fields in {
        3: {"query.hostname": "no.test", "rcode_id": 3, "action_id": 2, "count": 3},
        5: {"action_id": 1, "firewall_rule.name": "--allow:1", "src_endpoint.name": "every"},
        6: {"time": 1772366406000, "dst_endpoint.hostname": "ok.test", "dst_endpoint.port": 443,
            "traffic.bytes_out": 700, "traffic.bytes_in": 9000, "connection_info.protocol_num": 6},
        7: {"http_request.http_method": "POST", "http_request.url.path": "/a"},
        13: {"status_detail": "metadata", "severity_id": 4},
        18: {"unmapped.colour": "teal"},
    }.items():
        assert records[seq].items() >= fields.items()


def test_the_format_must_be_named(outgate):
    for options in ([], ["--format", "xml"]):
        result = outgate("log", "export", *options)
        assert result.returncode == 2 and "--format ocsf" in result.stderr


def test_the_jq_examples(outgate):
    def jq(name):
        outgate.write(name, (SHIPPING / name).read_text())
        return json.loads(outgate.spawn("jq", "-nf", name).wait(bytes(of_everything())).ok())

    assert jq("sent-by-host.jq") == {"destination": "ok.test", "sent": 700}
    assert jq("denials-by-task.jq")["every"]["not_listed"] == 3


@pytest.mark.root
@pytest.mark.parametrize("user", ["root"])
def test_the_shippers_read_where_root_logs(outgate):
    """Our side of the examples: the shippers themselves are not packaged for Debian."""
    def setting(name, pattern):
        return re.search(pattern, (SHIPPING / name).read_text())[1]

    task = json.loads(outgate("create", "--task", "shipped").ok())
    outgate("stop", "shipped").ok()
    assert task["log"] in glob.glob(setting("fluent-bit.conf", r"Path +(\S+)"))
    assert task["log"] in glob.glob(setting("vector.yaml", r"include: \[(.*)\]"), recursive=True)
    command = setting("vector-ecs.yaml", r"command: \[(.*)\]").split(", ")
    outgate.spawn(*command).expect(f'"id":"{task["task_id"]}')
