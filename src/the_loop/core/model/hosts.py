"""Network hosts, as `agent.allowHosts` writes them. The proxy imports this, so it needs only the standard library."""

import ipaddress
import re
from contextlib import suppress
from typing import NamedTuple

EVERY_HOST = "*"
LOOPBACK = "localhost"
WEB_PORTS = {"http": 80, "https": 443}
_LONGEST = 240  # A refusal is kept as a file's name.
_WRITTEN = re.compile(r"(?:\[(?P<six>[\da-f:.]+)\]|(?P<name>[^:\[\]]+?)\.?)(?::(?P<port>\d{1,5}))?", re.ASCII)
# A resolver reads a name that ends in a number as an address.
_NAME = re.compile(r"(?:\*\.)?(?:[\w-]{1,63}\.)*(?!(?:\d+|0x[\da-f]*)$)[\w-]{1,63}", re.ASCII)
_URL = re.compile(r"(?:\w+\+)?(https?)://(?:[^/?#]*@)?([^/?#@]*)(?:[/?#].*)?", re.ASCII)
_PRIVATE = tuple(
    map(
        ipaddress.ip_network,
        [
            "0.0.0.0/8",
            "10.0.0.0/8",
            "100.64.0.0/10",
            "127.0.0.0/8",
            "168.63.129.16/32",
            "169.254.0.0/16",
            "172.16.0.0/12",
            "192.0.0.0/24",
            "192.168.0.0/16",
            "224.0.0.0/3",
        ],
    )
)
_NAT64, _PUBLIC_SIX = ipaddress.ip_network("64:ff9b::/96"), ipaddress.ip_network("2000::/3")


class Host(NamedTuple):
    name: str  # In lower case. It may begin with `*.`, and is `localhost` for that name's addresses too.
    port: int = 0  # 0 is any.

    def __str__(self) -> str:
        name = f"[{self.name}]" if ":" in self.name else self.name
        return f"{name}:{self.port}" if self.port else name

    def covers(self, other: "Host") -> bool:
        named = other.name.endswith(self.name[1:]) if self.is_pattern else other.name == self.name
        return named and self.port in (0, other.port)

    @property
    def is_pattern(self) -> bool:
        return self.name.startswith("*")

    @property
    def is_address(self) -> bool:
        return ":" in self.name or self.name.rpartition(".")[2].isdigit()

    @property
    def is_inward(self) -> bool:
        """Whether it is seen to be private without a look-up."""
        return self.name == LOOPBACK or (self.is_address and is_private(self.name))

    @property
    def short(self) -> str:
        """Without a port that goes without saying."""
        usual = self.port in WEB_PORTS.values() and self.name != LOOPBACK
        return str(Host(self.name) if usual else self)


def parse(written: str) -> Host | None:
    """From a name or an address, with or without a port, or from a URL."""
    text, usual_port = written.strip().lower(), 0
    if url := _URL.fullmatch(text):
        text, usual_port = url[2], WEB_PORTS[url[1]]
    if len(text) > _LONGEST or not (found := _WRITTEN.fullmatch(text)):
        return None
    name, port = found["six"] or found["name"], int(found["port"] or usual_port)
    if found["port"] and not 0 < port < 65536:
        return None
    with suppress(ValueError):
        address = str(ipaddress.ip_address(name))
        return Host(LOOPBACK if address in ("127.0.0.1", "::1") else address, port)
    return Host(name, port) if found["name"] and _NAME.fullmatch(name) else None


def bypasses(no_proxy: str, host: Host) -> bool:
    """Whether NO_PROXY names the host, a domain above it, or its network."""
    for entry in no_proxy.replace(",", " ").split():
        with suppress(ValueError):
            if ipaddress.ip_address(host.name) in ipaddress.ip_network(entry, strict=False):
                return True
        named = parse(entry.lstrip("*."))
        if entry == "*" or (named and f".{host.name}".endswith(f".{named.name}") and named.port in (0, host.port)):
            return True
    return host.name == LOOPBACK


def is_private(address: str) -> bool:
    """Whether it is this machine's, its network's or its cloud's."""
    found = ipaddress.ip_address(address)
    if isinstance(found, ipaddress.IPv6Address):
        within = ipaddress.IPv4Address(found.packed[-4:]) if found in _NAT64 else found.ipv4_mapped or found.sixtofour
        return is_private(str(within)) if within else found not in _PUBLIC_SIX
    return any(found in network for network in _PRIVATE)


def granted_prefix(repository: str) -> str:
    """Begins the key of each note that says that a person allowed a host for the repository."""
    return f"granted-host:{repository.lower()}\n"
