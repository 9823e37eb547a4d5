"""Chains of certificates whose links say where their issuers are."""

import ssl
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.x509.oid import AuthorityInformationAccessOID, NameOID


class Certificate:
    """An authority's, unless it has a `host`. With no `issuer` it is self-signed."""

    def __init__(self, name, issuer=None, *, host=None, issuer_at=None, days=9, bits=2048):
        self.key = rsa.generate_private_key(65537, bits)
        self.name = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name)])
        issuer, now = issuer or self, datetime.now(UTC)
        builder = x509.CertificateBuilder(
            issuer.name,
            self.name,
            self.key.public_key(),
            x509.random_serial_number(),
            now - timedelta(9),
            now + timedelta(days),
        )
        builder = builder.add_extension(x509.BasicConstraints(host is None, None), True)
        if host:
            named = x509.IPAddress(ip_address(host)) if host[0].isdigit() else x509.DNSName(host)
            builder = builder.add_extension(x509.SubjectAlternativeName([named]), False)
        if issuer_at:
            places = map(x509.UniformResourceIdentifier, issuer_at.split())
            access = [x509.AccessDescription(AuthorityInformationAccessOID.CA_ISSUERS, place) for place in places]
            builder = builder.add_extension(x509.AuthorityInformationAccess(access), False)
        signed = builder.sign(issuer.key, hashes.SHA256())
        self.der, self.pem = (
            signed.public_bytes(form) for form in (serialization.Encoding.DER, serialization.Encoding.PEM)
        )

    def saved(self, folder):
        path = folder / f"{id(self)}.pem"
        path.write_bytes(self.pem)
        return str(path)

    def context(self, folder, ciphers=None):
        """For a server that sends this certificate alone. With `ciphers`, it speaks TLS 1.2."""
        key = self.key.private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )
        (folder / "server.pem").write_bytes(self.pem + key)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        if ciphers:
            context.maximum_version = ssl.TLSVersion.TLSv1_2
            context.set_ciphers(f"{ciphers}:@SECLEVEL=0")
        context.load_cert_chain(folder / "server.pem")
        return context
