"""Records the fixtures of a release that is not out yet. See docs/compatibility.md."""

import json
import shutil
import sys

from lab import client, runner

from . import release, scenario, scenario_2_0


def write_object(path, members):
    """JSON with a line for each member, or for each item of one, so that it diffs well."""
    def text(value):
        if isinstance(value, list):
            return "[\n  " + ",\n  ".join(map(json.dumps, value)) + "]"
        return json.dumps(value)

    path.write_text("{\n" + ",\n".join(f"{json.dumps(name)}: {text(value)}"
                                       for name, value in members.items()) + "\n}\n")


def record(lab, folder):
    writer = runner.Outgate(lab, "nobody")
    release.stage(writer, folder)
    shutil.copyfile(scenario.write(lab, writer, checkpoint=True), folder / "log.jsonl")
    shutil.copyfile(writer.work / "written.pem", folder / "public.pem")
    (folder / "floods.jsonl").write_text(scenario_2_0.floods(writer))

    outgate = runner.Outgate(lab, "nobody")
    write_object(folder / "names.json", release.names(outgate))
    write_object(folder / "outputs.json", {
        case.command: kept for case, kept in release.run(outgate, folder) if kept is not None})


def main(version):
    folder = release.HERE / version
    if (folder / "outputs.json").exists():
        sys.exit(f"{version} is recorded already, and a release's fixtures never change")
    client.check_seal()
    lab = client.Lab()
    with lab.undo:
        record(lab, folder)


if __name__ == "__main__":
    main(*sys.argv[1:])
