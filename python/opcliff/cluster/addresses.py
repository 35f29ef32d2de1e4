"""Which addresses may be used without TLS."""

from __future__ import annotations

import ipaddress
from urllib.parse import urlsplit

from opcliff.errors import OpcliffError


def is_safe(address: str) -> bool:
    """Whether it is encrypted, or on loopback. No name is looked up."""
    try:
        parts = urlsplit(address if "://" in address else f"tcp://{address}")
        host = parts.hostname or ""
        if parts.scheme in ("tls", "wss") or host == "localhost":
            return True
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def checked(address: str, has_certificate: bool, insecure: bool) -> str:
    """The address with its scheme. Raises OpcliffError if it must not be used."""
    if "://" not in address:
        address = f"{'tls' if has_certificate else 'tcp'}://{address}"
    try:
        parts = urlsplit(address)
        complete = parts.hostname and parts.port and parts.username is None
    except ValueError:
        complete = False
    if not complete:
        raise OpcliffError(
            f'--cluster takes local, or an address such as tls://HOST:8786; not "{address}"'
        )
    if has_certificate and parts.scheme not in ("tls", "wss"):
        raise OpcliffError(f"{address} would not use the certificate; write tls://{parts.netloc}")
    if not (insecure or is_safe(address)):
        raise OpcliffError(
            f"{address} is beyond loopback, and whoever can reach a cluster can run code on it. "
            "Use tls:// with --tls-ca-file, --tls-cert and --tls-key; or decline TLS with --no-tls"
        )
    return address
