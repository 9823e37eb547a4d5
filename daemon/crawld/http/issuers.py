"""Completes a chain of certificates that a server sends in part, from where each says that its issuer is (AIA)."""

import contextlib
import ssl
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import lru_cache

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives.serialization import Encoding, pkcs7
from cryptography.utils import CryptographyDeprecationWarning
from cryptography.x509.oid import AuthorityInformationAccessOID

from crawld.model.tasks import FetchError
from crawld.rules import urls

_MOST_ISSUERS = 3
_MOST_ADDRESSES = 3
_MALFORMED = (ValueError, TypeError, x509.InvalidVersion, x509.DuplicateExtension, x509.ExtensionNotFound)
_READERS: tuple[Callable[[bytes], list[x509.Certificate]], ...] = (
    lambda data: [x509.load_der_x509_certificate(data)],
    x509.load_pem_x509_certificates,
    pkcs7.load_der_pkcs7_certificates,
)

# Some roots that everyone trusts have serial numbers that are out of order.
warnings.filterwarnings("ignore", category=CryptographyDeprecationWarning, module=__name__)


def completed(leaf: bytes, trusting: ssl.SSLContext, download: Callable[[str], bytes]) -> bytes | None:
    """The leaf's issuers up to one that the context trusts, as DER. None if they lead to none."""
    chain = _certificates(leaf)
    while chain and len(chain) <= _MOST_ISSUERS:
        if (issuer := _downloaded_issuer(chain[-1], download)) is None:
            break
        chain.append(issuer)
        if root := _issuer_among(_trusted(trusting).get(issuer.issuer, ()), issuer):
            return b"".join(each.public_bytes(Encoding.DER) for each in (*chain[1:], root))
    return None


def _certificates(data: bytes) -> list[x509.Certificate]:
    for read in _READERS:
        with contextlib.suppress(*_MALFORMED, UnsupportedAlgorithm):
            return read(data)
    return []


@lru_cache(maxsize=16)
def _trusted(context: ssl.SSLContext) -> dict[x509.Name, list[x509.Certificate]]:
    by_subject = defaultdict(list)
    for data in context.get_ca_certs(binary_form=True):
        with contextlib.suppress(*_MALFORMED):
            root = x509.load_der_x509_certificate(data)
            by_subject[root.subject].append(root)
    return dict(by_subject)


def _downloaded_issuer(certificate: x509.Certificate, download: Callable[[str], bytes]) -> x509.Certificate | None:
    """From the first of its addresses that has it. Raises the last one's FetchError."""
    failure = None
    for address in _issuers_addresses(certificate)[:_MOST_ADDRESSES]:
        try:
            if issuer := _issuer_among(filter(_is_intermediate, _certificates(download(address))), certificate):
                return issuer
        except FetchError as error:
            failure = error
    if failure:
        raise failure
    return None


def _issuers_addresses(certificate: x509.Certificate) -> list[str]:
    found = []
    with contextlib.suppress(*_MALFORMED):
        for entry in certificate.extensions.get_extension_for_class(x509.AuthorityInformationAccess).value:
            url = urls.canonical(str(entry.access_location.value))
            if entry.access_method == AuthorityInformationAccessOID.CA_ISSUERS and url and url.startswith("http:"):
                found.append(url)
    return found


def _is_intermediate(certificate: x509.Certificate) -> bool:
    """One that names itself as its issuer, in whatever spelling, would pass for a root with OpenSSL."""
    with contextlib.suppress(*_MALFORMED):
        names = {
            "".join(name.rfc4514_string().casefold().split()) for name in (certificate.subject, certificate.issuer)
        }
        return len(names) == 2 and certificate.extensions.get_extension_for_class(x509.BasicConstraints).value.ca
    return False


def _issuer_among(candidates: Iterable[x509.Certificate], certificate: x509.Certificate) -> x509.Certificate | None:
    for candidate in candidates:
        with contextlib.suppress(*_MALFORMED, InvalidSignature, UnsupportedAlgorithm):
            certificate.verify_directly_issued_by(candidate)
            return candidate
    return None
