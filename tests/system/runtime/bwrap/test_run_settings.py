"""The machine's settings reach the sandbox of `outgate run`, and their credentials do not."""

import json
import shutil
from pathlib import Path

import pytest

from lab import files

PIP = "[global]\nindex-url = https://me:S3CRET@ok.test/simple\ntimeout = 7\n"
# What is between « and » must go, and all else must stay. What is between ‹ and › must appear.
FILES = {
    "pip.conf": "[global]\r\nindex-url = https://«me:S3@C/RET@»ok.test/simple\r\n"
                "extra-index-url =\r\n  https://«S3CRET@»a.test/\r\n  https://b.test/@x\r\n"
                "proxy = «me:S3CRET@»proxy.test:3128\r\n# was https://«me:S3'CRET@»c.test/\r\n",
    "pip.conf.bak": "\ufeff[global]\nindex-url=https://«me:S3CRET@»ok.test/",
    ".pip.conf.swp": "«b0VIM\0S3CRET»",
    "xdg/pip.conf~": "index-url = https://ok.test/?a=1&token=«S3CRET»&b=2\n",
    "uv/uv.toml": '[[index]]\nurl = "https://«me:S3CRET@»ok.test/simple"\n',
    "npmrc": "registry=https://ok.test/npm/\n«//ok.test/npm/:_authToken=S3CRET»\n"
             "«//ok.test:8443/a.b/@c/:_password=\"S3CRET\"»\n«; _auth = S3CRET==»\n"
             "always-auth=true\n//a.test/:_authToken=${NPM_TOKEN}\n"
             '«key="-----BEGIN PRIVATE KEY-----\\nS3CRET\\n-----END PRIVATE KEY-----"»\n',
    "yarnrc": '"//ok.test/:_authToken" "«S3CRET»"\nregistry "https://ok.test/"\n',
    "yarnrc.yml": 'npmScopes:\n  a:\n    npmAuthToken: «S3CRET»‹""›\n    npmAlwaysAuth: true\n'
                  '    npmAuthIdent: «>-\n      me:S3CRET»‹""›\n',
    "apt/sources.list.d/a.list": "deb [arch=amd64] https://«me:S3CRET@»ok.test/debian a main\n",
    "apt/apt.conf.d/99proxy-auth": 'Acquire::http::Proxy "http://«me:S3CRET@»proxy.test:1/";\n',
    "apt/auth.conf.d/a.conf": "«machine ok.test\nlogin me\npassword S3CRET\n»",
    "yum.repos.d/a.repo": "[a]\nmetalink=https://ok.test/m?repo=a&arch=$basearch\nusername=me\n"
                          "«password=$S3CRET and more»\ngpgkey=file:///a\n",
    "dnf/dnf.conf": "[main]\n«proxy_password = S3CRET»\n  gpgcheck=1\n",
    "conda/.condarc": "channels:\n  - https://ok.test«/t/ab-S3CRET-0123456»/a\n",
    "cargo/config.toml": '[registries]\na = { token = "«S3\\"CRET»", index = "https://a.test" }\n',
    "gemrc": ":sources:\n- https://«S3CRET@»ok.test/\n",
    "bundle/config": 'BUNDLE_OK__TEST: "«me:S3CRET»"\nBUNDLE_JOBS: "4"\n',
    "maven/settings.xml": "<settings><servers><server><id>a</id><password>«\n S3CRET\n»</password>"
                          "<!-- <passphrase>«<![CDATA[S3<CRET]]>»</passphrase> --><configuration>"
                          "<name>Private-Token</name>\n<value>«S3CRET»</value></configuration>"
                          "</server></servers></settings>\n",
    "gradle/gradle.properties": "«systemProp.https.proxyPassword=S3\\\n  CRET»\na=b\n",
    "gradle/init.gradle": "credentials { username 'me'; password «'S3CRET'»‹\"\"› }\n",
    "wgetrc": "«proxy_password = S3CRET»\ntries = 3\n",
    "curlrc": '«user = "me:S3CRET"»\n«-U me:S3CRET»\n«header = "Authorization: Bearer S3CRET"»\n'
              'header = "X-Api-Key: «S3CRET»"\n-x «me:S3CRET@»proxy.test:1\nsilent\n',
    "netrc": "«default login me password S3CRET»",
    "environment": 'PATH="/usr/bin"\nhttps_proxy="http://«me:S3CRET@»proxy.test:1"\n'
                   '«GITHUB_TOKEN=S3CRET»\nMAVEN_OPTS="-Dhttp.proxyPassword=«S3CRET» -Xmx1g"\n',
    "profile.d/a.sh": "if true; then\n  export A=1 OPENAI_API_KEY=«'S3 CRET'»‹\"\"› B=2\nfi\n"
                      'NPM_TOKEN=«$(echo S3CRET | rev)»; C=$PWD\n: "${HF_TOKEN:=«S3CRET»}"\n'
                      'export TOKEN_FILE=/a D_TOKEN="$NPM_TOKEN"\n# export PGPASSWORD=«S3CRET»\n',
    "profile.d/b.sh": "# A token: «it's gone»\n[ \"$TOKEN\" = '' ] && echo 'none'\n",
    "profile.d/a.csh": "setenv NPM_TOKEN «S3CRET»\n",
}


def without(text, start, end):
    first, *rest = text.split(start)
    return first + "".join(part.split(end, 1)[1] for part in rest)


def on_host(text):
    return without(text, "‹", "›").replace("«", "").replace("»", "")


def inside(text):
    return without(text, "«", "»").replace("‹", "").replace("›", "")


@pytest.fixture
def machine(lab):
    for name, text in FILES.items():
        lab.etc(name, on_host(text))


@pytest.mark.each_user
def test_only_the_credentials_go(machine, outgate):
    task = outgate.python(f"import json; print(json.dumps({{name: open('/etc/' + name, 'rb')"
                          f".read().decode() for name in {list(FILES)}}}))")
    shown = json.loads(task.ok())
    for name, text in FILES.items():
        assert shown[name] == inside(text), name
        assert Path("/etc", name).read_bytes().decode() == on_host(text)


@pytest.mark.parametrize("program, script, expected", [
    ("pip3", "pip3 config list", "global.index-url='https://ok.test/simple'"),
    ("npm", "npm --globalconfig /etc/npmrc config get registry", "https://ok.test/npm/"),
    ("apt-config", "apt-config dump", 'Proxy "http://proxy.test:1/"'),
    ("wget", "wget --no-proxy -qO- http://ok.test/", "hello from ok.test"),
    ("sh", ". /etc/profile.d/a.sh; echo $A$OPENAI_API_KEY$B", "12"),
])
def test_the_client_reads_what_is_left(machine, outgate, program, script, expected):
    if not shutil.which(program):
        pytest.skip(f"needs {program}")
    assert expected in outgate.sh(script, "--allow", "ok.test").ok()


@pytest.mark.each_user
@pytest.mark.parametrize("options", [[], ["--ro", "/"]], ids=["default", "all"])
def test_what_the_host_saves_during_the_task_stays_outside(lab, outgate, options):
    clean = PIP.replace("me:S3CRET@", "")
    replaced = [lab.etc("pip.conf", PIP), lab.etc("npmrc", clean), lab.etc("uv/uv.toml", clean)]
    written = [lab.etc("wgetrc", clean), lab.etc("company/index", clean)]
    lab.etc("curlrc", link=written[1])
    task = outgate.start(*options, "--", "sh", "-c", f"""echo ready; read go
        cat {" ".join(map(str, replaced + written))}
        cd /etc; cat .npmrc.swp netrc conda/.condarc apt/auth.conf xdg/pip.conf; cat passwd >&2""")
    task.expect("ready")
    for path in replaced:
        files.replace(path, PIP)
    for path in written:
        path.write_text(PIP)
    for name in ".npmrc.swp", "netrc", "conda/.condarc", "apt/auth.conf", "xdg/pip.conf":
        lab.etc(name, PIP)
    lab.etc("passwd", Path("/etc/passwd").read_text())
    task.send("\n")
    assert task.wait().ok() == "ready\n" + clean * 5
    assert "root:x" in task.stderr and "daemon" not in task.stderr


@pytest.mark.each_user
@pytest.mark.parametrize("kilobytes", [20, 200])
def test_so_it_does_in_files_too_large_for_the_snapshot(lab, outgate, kilobytes):
    padding = ("#" * 999 + "\n") * kilobytes
    replaced = [lab.etc(name, text + padding) for name, text in [
        ("pip.conf", PIP), ("company-key", "S3CRET\n"),
        ("gitconfig", '[url "https://me:S3CRET@ok.test/"]\ninsteadOf = a\n')]]
    script = lab.etc("profile.d/proxy.sh", "echo runs\n" + padding)
    script.chmod(0o755)
    task = outgate.start("--hide", replaced[1], "--", "sh", "-c", f"""echo ready; read go
        cat {" ".join(map(str, replaced))} {script} | grep -v '^#'; {script}""").expect("ready")
    for path in replaced:
        files.replace(path, path.read_text())
    script.write_text("export https_proxy=http://me:S3CRET@proxy.test\n")
    task.send("\n")
    shown = task.wait().ok()
    assert "index-url" in shown and shown.endswith("\nruns\n") and "S3CRET" not in shown


@pytest.mark.each_user
@pytest.mark.parametrize("share", ["--ro", "--rw"])
def test_so_it_does_in_a_covered_file_that_is_a_share_of_its_own(outgate, share):
    path = outgate.home / ".gitconfig"
    git = "git", "config", "--global"
    outgate.spawn(*git, "remote.a.url", "https://me:S3CRET@ok.test/").wait().ok()
    task = outgate.start(share, path, "--", "sh", "-c", f"""echo ready; read go
        cat {path}; echo "[mine]" >>{path}; cat {path}""")
    task.expect("ready")
    outgate.spawn(*git, "pull.rebase", "true").wait().ok()
    task.send("\n")
    assert "https://ok.test/" in task.wait().ok() and "S3CRET" not in task.stdout
    assert ("[mine]" in task.stdout) == (share == "--rw")
    assert "S3CRET" in path.read_text() and "[mine]" not in path.read_text()


@pytest.mark.each_user
def test_the_rest_of_etc_is_as_on_the_host_and_read_only(outgate):
    listing = "cd /etc; ls -A . apt profile.d; readlink os-release; cksum ld.so.cache ssl/*.cnf"
    assert outgate.sh(listing).ok() == outgate.spawn("sh", "-c", listing).wait().ok()
    for change in "touch new", "chmod 777 profile", "touch apt/new", "touch ssl/new":
        assert "Read-only" in outgate.sh(f"cd /etc; {change}").stderr


def test_a_link_is_followed_and_ro_asks_for_the_whole_file(lab, outgate):
    real = lab.etc("company/index", PIP)
    lab.etc("pip.conf", link=real)
    assert "S3CRET" not in outgate.run("--", "cat", real).ok()
    assert outgate.run("--ro", "/etc/pip.conf", "--", "cat", "/etc/pip.conf").ok() == PIP


@pytest.mark.root
def test_a_private_file_stays_closed(lab, outgate):
    lab.etc("pip.conf", PIP).chmod(0o600)
    assert "Permission denied" in outgate.run("--", "cat", "/etc/pip.conf").stderr
