"""The real package managers in the sandbox, against a private registry that only the user's own settings name."""

import base64
import os
import shutil
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.contracts.host.machine import ITEM, Machine, put
from tests.fakes import registries
from tests.fakes.web import CompanyProxy, Website, company_tls
from tests.scratch import NODE_MODULES, PROJECT
from the_loop.host.sandbox.packages import reading

SECRET = "hunter2hunter2"
PAIR = base64.b64encode(f"me:{SECRET}".encode()).decode()
NPMRC = "registry={url}/npm/\r\n//{host}/npm/:_auth=${{NPM_LOGIN}}\r\nupdate-notifier=false\r\naudit=false\r\n"
MAVEN = """<?xml version="1.0" encoding="UTF-8"?><settings xmlns="http://maven.apache.org/SETTINGS/1.0.0">
<mirrors><mirror><id>corp</id><mirrorOf>*</mirrorOf><url>{url}/maven</url></mirror></mirrors>
<servers><server><id>corp</id><username>me</username><password>{secret}</password></server></servers>
<profiles><profile><id>keys</id><properties><gpg.passphrase>{secret}</gpg.passphrase></properties></profile></profiles>
</settings>"""
PROJECT_FILES = {
    "package.json": '{"name": "app", "version": "1.0.0", "dependencies": {"parcel-a": "1.0.0"}}',
    "pom.xml": "<project><modelVersion>4.0.0</modelVersion><artifactId>app</artifactId><parent><groupId>test</groupId>"
    "<artifactId>parcel</artifactId><version>1</version></parent></project>",
    "Cargo.toml": '[package]\nname = "app"\nedition = "2021"\n[dependencies]\nparcel = "1"\n',
    "src/lib.rs": "",
}
PIP, UV = f"{sys.base_prefix}/bin/python3 -m pip install -t out parcel", "uv pip install --target out parcel"
# For each: the command, the user's files and the user's variables.
CASES = {
    "pip": (PIP, {".config/pip/pip.conf": "[global]\nindex-url = {login_url}/pypi/simple\n"}, {}),
    "pip by variable": (
        PIP,
        {".netrc": "machine {name} login me password {secret}\n"},
        {"PIP_INDEX_URL": "{url}/pypi/simple"},
    ),
    "uv": (
        UV,
        {".config/uv/uv.toml": '[[index]]\nname = "corp"\nurl = "{url}/pypi/simple"\ndefault = true\n'},
        {"UV_INDEX_CORP_USERNAME": "me", "UV_INDEX_CORP_PASSWORD": SECRET},
    ),
    "npm": ("npm install", {".npmrc": NPMRC}, {"NPM_LOGIN": PAIR}),
    "pnpm": ("pnpm install", {".npmrc": NPMRC}, {"NPM_LOGIN": PAIR}),
    "yarn": (
        "yarn install",
        {".npmrc": NPMRC, ".yarnrc": 'registry "{url}/npm/"\n'},
        {"NPM_LOGIN": PAIR},
    ),
    "maven": ("mvn -B -q validate", {".m2/settings.xml": MAVEN}, {}),
    "cargo": (
        "cargo fetch",
        {
            ".cargo/config.toml": '[source.crates-io]\nreplace-with = "corp"\n'
            '[registries.corp]\nindex = "sparse+{url}/cargo/index/"\n',
            ".cargo/credentials.toml": f'[registries.corp]\ntoken = "Basic {PAIR}"\n',
        },
        {},
    ),
}


@pytest.fixture
def machine(tmp_path):
    machine = Machine(tmp_path)
    machine.environ["PATH"] += f"{os.pathsep}{NODE_MODULES / '.bin'}{os.pathsep}{PROJECT / '.tools/uv/bin'}"
    machine.environ["RUSTUP_HOME"] = os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup"))
    return machine


@pytest.mark.slow
@pytest.mark.parametrize("where", ["loopback", "company"])
@pytest.mark.parametrize("case", CASES)
def test_a_private_registry_works_and_its_login_stays_outside(machine, case, where):
    line, files, variables = CASES[case]
    assert shutil.which(line.split()[0], path=machine.environ["PATH"]), f"{case} is not installed; see .ci/run"
    tls, authority = company_tls(machine.root / "tls", "registry.test")
    with ExitStack() as stack:
        site = stack.enter_context(Website(tls if where == "company" else None, login=f"Basic {PAIR}"))
        url = site.url
        if where == "company":
            url, company = "https://registry.test", stack.enter_context(CompanyProxy(site.port))
            proxy = f"http://me:{SECRET}@127.0.0.1:{company.port}"
            machine.environ |= {"HTTPS_PROXY": proxy, "SSL_CERT_FILE": str(authority)}
        site.pages |= registries.wheel("parcel") | registries.npm_package("parcel-a", url)
        site.pages |= registries.parent_pom("parcel") | registries.crate("parcel", url)
        host = url.partition("//")[2]
        words = {"url": url, "host": host, "name": host.partition(":")[0], "secret": SECRET}
        words["login_url"] = url.replace("//", f"//me:{SECRET}@")
        for name, text in files.items():
            put(machine.home / name, text.format(**words))
        for name, text in PROJECT_FILES.items():
            put(machine.checkout / name, text)
        machine.environ |= {name: value.format(**words) for name, value in variables.items()}
        assert machine.shell(f"{line} >&2 && echo installed") == "installed"
    assert reading.variable_names(machine.environ, machine.home) >= variables.keys()  # A service's unit gets these.
    assert any(path.endswith((".whl", ".tgz", ".pom", "/download")) for path in site.paths())
    own = f"{machine.home} {machine.layout.item_dir(ITEM)}"
    assert machine.shell(f"env > $TMPDIR/env; grep -rlE '{SECRET}|{PAIR}' {own} $TMPDIR") == ""
    assert not machine.refusals()


def test_a_file_that_the_user_opened_is_used_as_it_is_and_never_written(machine):
    text = "registry=https://registry.test/\n//registry.test/:_authToken=secret\n"
    put(machine.home / ".npmrc", text), put(machine.home / ".m2/settings.xml", "<settings/>")
    assert machine.shell("cat ~/.npmrc").count("secret") == 0
    opened = {"read_paths": ("~/.npmrc",), "write_paths": ("~/.m2",)}
    assert machine.shell("cat ~/.npmrc ~/.m2/settings.xml", **opened) == f"{text}<settings/>"


def test_one_broken_file_leaves_the_others_in_force_and_no_public_registry_gets_a_login(machine, caplog):
    put(machine.home / ".config/uv/uv.toml", f"index = [{SECRET}")
    put(machine.home / ".npmrc", f"registry=https://registry.npmjs.org/\n//registry.npmjs.org/:_authToken={SECRET}\n")
    berry = f"npmScopes:\n  a: {{npmRegistryServer: 'https://a.test/npm', npmAuthToken: {SECRET}}}\n"
    put(machine.home / ".yarnrc.yml", f"\ufeff{berry}httpsProxy: http://proxy.test:3128\n")
    found = reading.read(machine.environ | {"GOPROXY": f"https://me:{SECRET}@go.test/mod,direct"}, machine.home)
    assert found.logins == {"https://a.test/npm": f"Bearer {SECRET}", "https://go.test/mod": f"Basic {PAIR}"}
    assert found.variables == {"GOPROXY": "https://go.test/mod,direct"}
    assert found.proxies["https"] == "http://proxy.test:3128"
    assert "your uv settings" in caplog.text and SECRET not in caplog.text + str(found.files)
