"""A sandbox's own network, from inside."""

import os
import shlex
import signal
import sys

import psutil
import pytest
from msgspec.structs import replace

from tests.contracts.host.machine import BACKENDS, ITEM, Machine, put
from tests.fakes.web import CompanyProxy, Website, company_tls
from tests.scratch import until
from the_loop.host.sandbox.policy import PROXY_URL, Reach

GET = "curl -sSf --max-time 30"


@pytest.fixture(params=BACKENDS)
def machine(tmp_path, request):
    return Machine(tmp_path, request.param)


def test_a_listed_port_is_brought_in_and_no_other_is_reached_even_through_the_proxy(machine):
    with Website() as listed, Website() as other:
        tries = [listed.url, f"http://localhost:{listed.port}", other.url, f"--noproxy '' -x {PROXY_URL} {other.url}"]
        line = "; ".join(f"{GET} {attempt} || printf no; echo" for attempt in tries)
        machine.site = replace(machine.site, listed_hosts=(f"127.0.0.1:{listed.port}",))
        assert machine.shell(line).split() == ["hello", "hello", "no", "no"]
        assert not other.connections and machine.refusals() == {(f"localhost:{other.port}", True)}
        assert machine.shell(f"{GET} {other.url}", allow_hosts=("*",)) == "hello"


def test_two_sandboxes_use_one_port_which_stays_the_machines_own(machine):
    with Website() as outside:
        script = f"import socket; s = socket.create_server(('127.0.0.1', {outside.port})); print('up'); input()"
        both = [machine.start(shlex.join([sys.executable, "-IuS", "-c", script])) for _ in range(2)]
        assert [one.stdout.readline() for one in both] == ["up\n"] * 2
        assert machine.shell(f"{GET} {outside.url}", sandbox="none") == "hello"
        for one in both:
            one.communicate("\n")


def test_the_companys_proxy_and_authority_are_used_and_its_login_stays_outside(machine):
    tls, authority = company_tls(machine.home / "certificates", "docs.test")
    with Website(tls) as site, CompanyProxy(site.port) as company:
        machine.environ["https_proxy"] = f"http://me:hunter2@127.0.0.1:{company.port}"
        machine.environ["CURL_CA_BUNDLE"] = str(authority)
        line = f"{GET} https://docs.test/; {GET} https://other.test/; env; cat /proc/*/environ /proc/*/cmdline"
        printed = machine.shell(f"{line} {machine.layout.network(ITEM)}/*", allow_hosts=("docs.test",))
    assert printed.startswith("hello") and "hunter2" not in printed
    assert len(company.asked) == 1 and machine.refusals() == {("other.test", False)}


def test_only_the_agent_reaches_the_daemon_and_only_a_harness_its_provider(machine):
    with Website() as daemon, Website() as provider:
        put(machine.layout.launch(ITEM) / "url", daemon.url)
        line, reach = f"{GET} {PROXY_URL} && echo -daemon; {GET} {provider.url}", Reach(own=(provider.url,))
        machine.layout.home(ITEM, critic=True).mkdir()
        assert machine.shell(line, reach=reach).split() == ["hello-daemon", "hello"]
        assert machine.shell(line, reach=reach, critic=True) == "hello"
        assert machine.shell(line) == ""


async def test_the_proxy_ends_with_its_sandbox(machine):
    with machine.start("echo up; cat") as running:
        running.stdout.readline()
        (proxy,) = (child for child in psutil.Process(running.pid).children() if os.getsid(child.pid) == child.pid)
        os.killpg(running.pid, signal.SIGKILL)
    await until(lambda: not proxy.is_running() or proxy.status() == psutil.STATUS_ZOMBIE)


def test_a_command_starts_as_it_would_with_no_proxy(machine):
    ignored, *descriptors = machine.shell("grep SigIgn /proc/self/status | cut -f2; ls /proc/$$/fd").split()
    assert descriptors == ["0", "1", "2"] and not int(ignored, 16) & 1 << signal.SIGPIPE - 1


def test_the_daemon_keeps_its_address_inside_when_it_comes_back_at_another(tmp_path):
    machine = Machine(tmp_path)
    with Website() as before, Website() as after:
        after.pages["/"] = b"back"
        told = put(machine.layout.launch(ITEM) / "url", before.url)
        assert machine.sandbox().daemon_variables(machine.site, before.url) == {"THE_LOOP_URL": before.url}
        agent = machine.start(f"{GET} {before.url}; echo; read _; {GET} {before.url}", reach=Reach())
        assert agent.stdout.readline() == "hello\n"
        told.write_text(after.url)
        assert agent.communicate("\n")[0] == "back"
