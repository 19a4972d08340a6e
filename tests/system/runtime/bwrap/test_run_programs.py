"""Commands that are installed in the home: the --ro that `run` names, and --program."""

import shlex

import pytest

SHELL = "a copy of /bin/sh"
# A file's text, or where a link leads; and the folder that is on PATH.
LAYOUTS = {
    "script": ({".local/bin/tool": "#!/bin/sh\necho works\n"}, ".local/bin"),
    "quoted": ({"it's mine/tool": "#!/bin/sh\necho works\n"}, "it's mine"),
    "native installer": ({".local/share/tool/versions/1": "#!/bin/sh\necho works\n",
                          ".local/bin/tool": "-> ../share/tool/versions/1"}, ".local/bin"),
    "nvm": ({".nvm/v1/bin/runner": SHELL,
             ".nvm/v1/bin/tool": "-> ../lib/node_modules/@a/tool/cli.js",
             ".nvm/v1/lib/node_modules/@a/tool/cli.js":
                 "#!/usr/bin/env runner\ncat ~/.nvm/v1/lib/node_modules/b/text\n",
             ".nvm/v1/lib/node_modules/b/text": "works\n"}, ".nvm/v1/bin"),
    "pyenv": ({".pyenv/shims/tool": '#!/bin/sh\nset -e\nexec "HOME/.pyenv/libexec/pyenv" "$@"\n',
               ".pyenv/libexec/pyenv": "#!/bin/sh\ncat ~/.pyenv/versions/1/text\n",
               ".pyenv/versions/1/text": "works\n"}, ".pyenv/shims"),
    "pipx": ({".local/bin/tool": "-> ../venv/bin/tool",
              ".local/venv/bin/tool": "#!HOME/.local/venv/bin/runner\ncat ~/base/lib/text\n",
              ".local/venv/pyvenv.cfg": "", ".local/venv/bin/runner": "-> HOME/base/bin/runner",
              "base/bin/runner": SHELL, "base/lib/text": "works\n"}, ".local/bin"),
    "pip --user": ({".local/bin/tool": "#!/bin/sh\ncat ~/.local/lib/text\n",
                    ".local/lib/text": "works\n"}, ".local/bin"),
    "home as prefix": ({"bin/tool": "#!/bin/sh\necho works\n", "lib/text": ""}, "bin"),
    "link to a linked folder": ({"apps/1/tool": "#!/bin/sh\necho works\n", "apps/now": "-> 1",
                                 "bin/tool": "-> ../apps/now/tool"}, "bin"),
}


def install(outgate, files, folder):
    for name, text in files.items():
        path, text = outgate.home / name, text.replace("HOME", str(outgate.home))
        outgate.write(path, open("/bin/sh", "rb").read() if text == SHELL else text, 0o755)
        if text.startswith("-> "):
            path.unlink()
            path.symlink_to(text[3:])
    for name in ".ssh/key", ".local/share/keyring":
        outgate.write(outgate.home / name, "private\n")
    return {"PATH": f"{outgate.home / folder}:{outgate.env['PATH']}"}


def advice(task):
    assert task.returncode == 127
    (line,) = (line for line in task.stderr.splitlines() if "; add --ro " in line)
    return shlex.split(line.split("; add ")[1])


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_named_shares_serve_and_show_no_more(outgate, layout):
    env = install(outgate, *LAYOUTS[layout])
    options = advice(outgate.run("--", "tool", env=env))
    for shares in options, ["--program", "tool"]:
        task = outgate.sh("tool; cat ~/.ssh/key ~/.local/share/keyring", *shares, env=env)
        assert task.stdout == "works\n"


@pytest.mark.each_user
@pytest.mark.parametrize("first_line", ["HOME/base/bin/runner", "/usr/bin/env -S A=1 runner -e"])
def test_a_projects_script_gets_its_interpreter_named(outgate, first_line):
    env = install(outgate, {"base/bin/runner": SHELL}, "base/bin")
    outgate.write("job", f"#!{first_line}\necho works\n".replace("HOME", str(outgate.home)), 0o755)
    options = advice(outgate.run("--", "./job", env=env))
    assert outgate.run(*options, "--", "./job", env=env).ok() == "works\n"


def test_a_workload_cannot_choose_what_program_shares(outgate):
    private = outgate.write(outgate.home / "private", "#!/bin/sh\necho private\n", 0o755)
    outgate.sh(f"ln -s {private} link; echo '#!{private}' >script; chmod +x script").ok()
    task = outgate.sh(f"cat {private}", "--program", "link", "--program", "script",
                      env={"PATH": f"{outgate.work}:{outgate.env['PATH']}"})
    assert (task.returncode, task.stdout) == (1, "")


def test_a_command_that_is_nowhere_gets_no_advice(outgate):
    task = outgate.run("--program", "absent", "--", "absent")
    assert task.returncode == 127 and "add --ro" not in task.stderr
