"""TLS on Chromium's terms, spelled out so that they are the same on every build of Python."""

import ssl
import threading
from functools import lru_cache

import certifi
from cachetools import LRUCache, cached

from crawld.model.reasons import Reason
from crawld.model.tasks import CaFile, FetchError

_CHROMIUMS_CIPHERS = (
    *("ECDHE-ECDSA-AES128-GCM-SHA256", "ECDHE-RSA-AES128-GCM-SHA256", "ECDHE-ECDSA-AES256-GCM-SHA384"),
    *("ECDHE-RSA-AES256-GCM-SHA384", "ECDHE-ECDSA-CHACHA20-POLY1305", "ECDHE-RSA-CHACHA20-POLY1305"),
    *("ECDHE-RSA-AES128-SHA", "ECDHE-RSA-AES256-SHA", "AES128-GCM-SHA256", "AES256-GCM-SHA384"),
    *("AES128-SHA", "AES256-SHA"),
)
_OTHER_CIPHERS = ("ECDHE+AES+SHA256", "ECDHE+AES+SHA384", "DHE+aRSA+AES")  # sound, though browsers dropped them
_OP_LEGACY_SERVER_CONNECT = 0x4  # named from Python 3.12 on

# OpenSSL's numbers for why a certificate fails.
_NOT_YET_VALID, _EXPIRED = 9, 10
_SELF_SIGNED = (18, 19)
_ISSUER_UNKNOWN = (2, 20, 21)
_OTHER_NAME = (62, 64)

OTHER_NAME = "it is for another name. Try the host with or without www"
_TOO_OLD = "the server speaks only TLS 1.1 or older, which browsers refuse too. Try its http:// address"
_NOT_TLS = "the port does not speak TLS. Try http:// in place of https://"
_CAUSES = {
    "UNSUPPORTED_PROTOCOL": _TOO_OLD,
    "TLSV1_ALERT_PROTOCOL_VERSION": _TOO_OLD,
    "WRONG_VERSION_NUMBER": _NOT_TLS,
    "RECORD_LAYER_FAILURE": _NOT_TLS,
    "TLSV13_ALERT_CERTIFICATE_REQUIRED": "the server wants a client certificate, and crawld has none to show",
    "SSLV3_ALERT_HANDSHAKE_FAILURE": "the server takes none of a browser's ciphers, or it wants a client certificate",
    "TLSV1_UNRECOGNIZED_NAME": "the server has no certificate for this name. Try it with or without www",
}


def ciphers(*, with_dhe: bool) -> str:
    return ":".join([*_CHROMIUMS_CIPHERS, *_OTHER_CIPHERS, *["!DHE"] * (not with_dhe), "@SECLEVEL=1"])


def _new_context(*, with_dhe: bool) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    context.options |= _OP_LEGACY_SERVER_CONNECT
    context.set_ciphers(ciphers(with_dhe=with_dhe))
    return context


@cached(LRUCache(16), condition=threading.Condition())
def context_for(ca_file: CaFile | None, *, with_dhe: bool = False, checks_names: bool = True) -> ssl.SSLContext:
    """Trusts the system's roots, certifi's, and `ca_file`. Loading them is slow, so one thread does it for all.

    Without `checks_names`, the caller must hold the certificate against the host's name.
    """
    context = _new_context(with_dhe=with_dhe)
    context.check_hostname = checks_names
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # `ca_file` may hold an authority that is no root
    context.load_default_certs()
    context.load_verify_locations(certifi.where())
    if ca_file:
        context.load_verify_locations(ca_file.path)
    return context


@lru_cache(maxsize=256)
def context_with(chain: bytes, *, with_dhe: bool, checks_names: bool) -> ssl.SSLContext:
    """Knows these certificates alone. It takes no partial chains, so only the root among them is trusted."""
    context = _new_context(with_dhe=with_dhe)
    context.check_hostname = checks_names
    context.load_verify_locations(cadata=chain)
    return context


@lru_cache(maxsize=2)
def context_for_a_look(*, with_dhe: bool) -> ssl.SSLContext:
    """Shows a server's certificate without judging it. No request may be sent through it."""
    context = _new_context(with_dhe=with_dhe)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context


def lacks_issuer(error: BaseException) -> bool:
    return isinstance(error, ssl.SSLCertVerificationError) and getattr(error, "verify_code", 0) in _ISSUER_UNKNOWN


def may_want_dhe(error: BaseException) -> bool:
    """It is offered only then, since old servers that get the choice take it with a key too weak to accept."""
    return isinstance(error, ssl.SSLError) and getattr(error, "reason", None) == "SSLV3_ALERT_HANDSHAKE_FAILURE"


def explained(error: ssl.SSLError) -> FetchError:
    if not isinstance(error, ssl.SSLCertVerificationError):
        reason = getattr(error, "reason", None) or str(error)
        return FetchError(Reason.TLS, f"TLS failed: {_CAUSES.get(reason, reason)}")
    code = error.verify_code
    if code == _EXPIRED:
        cause = "it has expired, and only the site can renew it"
    elif code == _NOT_YET_VALID:
        cause = "it is not valid yet. See whether this machine's clock is right"
    elif code in _SELF_SIGNED:
        cause = "it is self-signed, or its root is. If you trust it, name it as ca_file"
    elif code in _ISSUER_UNKNOWN:
        cause = "its issuer is not known. If you trust that authority, name its certificate as ca_file"
    elif code in _OTHER_NAME:
        cause = OTHER_NAME
    else:
        cause = error.verify_message
    return untrusted(cause)


def untrusted(cause: str) -> FetchError:
    return FetchError(Reason.CERTIFICATE, f"the certificate is not trusted: {cause}")
