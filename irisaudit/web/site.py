"""The study that this process serves, and the addresses at which it does."""

import ipaddress
import socket
from dataclasses import dataclass
from urllib.parse import urlsplit

from irisaudit.services import Services

LOOPBACK = ("localhost", "127.0.0.1", "::1")
EVERY_INTERFACE = ("0.0.0.0", "::")


@dataclass(frozen=True)
class Site:
    services: Services
    host: str
    port: int
    public_url: str | None = None

    @property
    def cookie(self) -> str:
        """Browsers share cookies between ports, so each study has its own."""
        return f"irisaudit-{self.services.id[:8]}"

    @property
    def local_url(self) -> str:
        host = "127.0.0.1" if self.host in EVERY_INTERFACE else self.host
        return f"http://{f'[{host}]' if ':' in host else host}:{self.port}"

    def answers_to(self, host_header: str) -> bool:
        """Other names could be a stranger's site pointed at this machine (DNS rebinding)."""
        try:
            name = urlsplit(f"//{host_header}").hostname or ""
            if name in (*LOOPBACK, self.host.lower(), urlsplit(self.public_url or "").hostname):
                return True
            return self.host in EVERY_INTERFACE and (
                name == socket.gethostname().lower() or bool(ipaddress.ip_address(name))
            )
        except ValueError:
            return False

    def is_own_origin(self, origin: str, host_header: str) -> bool:
        return origin.lower() in (f"http://{host_header.lower()}", f"https://{host_header.lower()}", self.public_url)


_served: list[Site] = []


def set_current(site: Site) -> None:
    _served[:] = [site]


def current() -> Site | None:
    """None if the pages were started without the launcher, and so without its check of access."""
    return _served[0] if _served else None
