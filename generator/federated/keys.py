"""A hospital's key pair, and the coordinator's certificate."""

import ipaddress
import os
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, PublicFormat

from generator.errors import InputError
from generator.problems import quote

LOOPBACK = "127.0.0.1"
VALID_FOR = timedelta(days=365)


def make_key(path: Path) -> None:
    """Writes a private key to `path`, and its public key beside it."""
    key = ec.generate_private_key(ec.SECP384R1())
    _write_secret(path, key.private_bytes(Encoding.PEM, PrivateFormat.OpenSSH, NoEncryption()))
    path.with_suffix(".pub").write_bytes(key.public_key().public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH))


def make_certificate(path: Path, hosts: list[str]) -> None:
    """Writes a self-signed certificate to `path`, and its private key beside it."""
    key, now = ec.generate_private_key(ec.SECP384R1()), datetime.now(UTC)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "clinaudit coordinator")])
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - timedelta(days=1))
        .not_valid_after(now + VALID_FOR)
        .add_extension(x509.SubjectAlternativeName(map(_host_name, dict.fromkeys([*hosts, LOOPBACK]))), critical=False)
        .sign(key, hashes.SHA384())
    )
    _write_secret(path.with_suffix(".key"), key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
    path.write_bytes(certificate.public_bytes(Encoding.PEM))


def known_hospitals(paths: list[Path]) -> dict[str, bytes]:
    """Returns each hospital's public key, as Flower registers it, by the name of its file."""
    keys = {}
    for path in paths:
        try:
            key = serialization.load_ssh_public_key(path.read_bytes())
        except (ValueError, UnsupportedAlgorithm):
            key = None
        if not isinstance(key, ec.EllipticCurvePublicKey):
            raise InputError(f"{path} is not a hospital's public key: the .pub file from `clinaudit federate key`.")
        keys[path.stem] = key.public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)
    if len(set(keys.values())) < max(len(paths), 2):
        raise InputError("Give the keys of two or more hospitals, each once and under its own file name.")
    return keys


def check_certificate(path: Path) -> None:
    try:
        certificate = x509.load_pem_x509_certificate(path.read_bytes())
    except ValueError:
        raise InputError(f"{path} is not a certificate: the .crt file from `clinaudit federate certificate`.") from None
    if certificate.not_valid_after_utc < datetime.now(UTC):
        raise InputError(f"{path} has expired. The coordinator makes another with `clinaudit federate certificate`.")


def _host_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        if not (host.isascii() and host.replace("-", "").replace(".", "").isalnum()):
            raise InputError(f"{quote(host)} is not a host's name or address. Give it without a port.") from None
        return x509.DNSName(host)


def _write_secret(path: Path, content: bytes) -> None:
    try:
        with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            file.write(content)
    except FileExistsError:
        raise InputError(f"{path} exists already. Delete it if you mean to replace it.") from None
