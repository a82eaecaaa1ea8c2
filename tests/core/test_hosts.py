"""Addresses are only judged here. Nothing connects to one."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from the_loop import config
from the_loop.core.model import hosts
from the_loop.core.model.hosts import Host, bypasses
from the_loop.errors import UsageError


@pytest.mark.parametrize(
    ("written", "read"),
    [
        (" Docs.Example.TEST. ", "docs.example.test"),
        ("*.corp.example", "*.corp.example"),
        ("HTTPS://me:secret@docs.example.test/a?b", "docs.example.test:443"),
        ("sparse+http://crates.test:81/index/", "crates.test:81"),
        ("127.0.0.1:5432", "localhost:5432"),
        ("[0:0::1]:5432", "localhost:5432"),
        ("[2001:DB8::1]", "[2001:db8::1]"),
        *((bad, "None") for bad in ("", "a b", "a,b", "a/b", "a:0", "a:65536", "a..b", "a.*.b", "*a.b", "*.", "[a.b]")),
        *((bad, "None") for bad in ("2130706433", "0x7f.1", "127.1", "0177.0.0.1", "bücher.test", "a\nb", "a" * 300)),
    ],
)
def test_hosts_are_read_one_way(written, read):
    assert str(hosts.parse(written)) == read


@settings(max_examples=300, derandomize=True)
@given(st.text("ab1.*:[]/@-x0 ", max_size=14))
def test_what_is_written_back_reads_the_same(text):
    if host := hosts.parse(text):
        assert hosts.parse(str(host)) == host


def test_a_pattern_covers_only_what_lies_below_it():
    names = ("a.corp.test", "a.b.corp.test", "corp.test", "evilcorp.test", "a.corp.test.evil.test")
    assert [hosts.parse("*.corp.test").covers(Host(name, 443)) for name in names] == [True, True, False, False, False]
    assert not hosts.parse("db.test:5432").covers(Host("db.test", 5433))


def test_private_addresses_are_known_in_every_spelling():
    private = "0.0.0.0 10.1.2.3 100.100.100.200 127.0.0.2 169.254.169.254 172.31.0.1 192.168.1.1 255.255.255.255"
    private += " :: ::1 fe80::1%lo fd00:ec2::254 ff02::1 ::ffff:10.0.0.1 ::10.0.0.1 64:ff9b::a00:1 2002:a00:1::"
    public = "192.0.2.1 172.32.0.1 198.18.0.1 2001:db8::1 ::ffff:192.0.2.1 64:ff9b::c000:201"
    assert list(filter(hosts.is_private, f"{private} {public}".split())) == private.split()


def test_no_proxy_names_hosts_domains_and_networks():
    listed = "a.test, .b.test,*.c.test d.test:81,10.0.0.0/8"
    direct = "a.test:1 x.a.test:1 b.test:1 x.c.test:1 d.test:81 10.1.1.1:1 localhost:1"
    every = map(hosts.parse, f"{direct} xa.test:1 d.test:82 11.1.1.1:1".split())
    assert [str(host) for host in every if bypasses(listed, host)] == direct.split()


def test_the_config_takes_hosts_as_people_write_them_and_says_what_is_wrong(tmp_path):
    path = tmp_path / "config.yaml"
    path.write_text(
        'agent: {allowHosts: [Docs.Test, " * "]}\nrepositories: [{name: a/b, allowHosts: ["https://x.test/a"]}]'
    )
    read = config.load(path, {"HOME": str(tmp_path)})
    assert (read.agent.allow_hosts, read.repository("a/b").allow_hosts) == (("docs.test", "*"), ("x.test:443",))
    for entry, advice in (("localhost", "needs a port"), ("a.test b.test", "is not one host"), ("10.0.0.0/8", "like")):
        path.write_text(f'agent: {{allowHosts: ["{entry}"]}}')
        with pytest.raises(UsageError, match=advice):
            config.load(path, {"HOME": str(tmp_path)})
