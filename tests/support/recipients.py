"""Those who get alerts: a real SMTP server, and placeholders for chat services behind a proxy that resolves nothing."""

import email
import email.policy
import json
import socket
import ssl

import trustme
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from tests.support.scripted import data
from tests.support.sites import Site, response

DISCORD = "discord://1234567890/" + "t" * 64
DINGTALK = "dingtalk://abcdef0123456789"
SLACK = "slack://T00000000/B00000000/XXXXXXXXXXXXXXXXXXXXXXXX"


class Mailbox:
    def __init__(self, **options):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        self.url = f"mailto://127.0.0.1:{port}?from=crawld@example.test&to=me@example.test"
        self.mails, self.is_busy = [], False
        self._server = Controller(self, "127.0.0.1", port, server_hostname="localhost", **options)
        self._server.start()

    async def handle_DATA(self, server, session, envelope):
        if self.is_busy:
            return "451 Try again later"
        self.mails.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"

    def stop(self):
        self._server.stop()


class ProvidersMailbox(Mailbox):
    """Takes mail only over TLS, from the user `me` with the password `p@ss/word`."""

    def __init__(self, ca_file, mode):
        authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        authority.issue_cert("127.0.0.1").configure_cert(context)
        authority.cert_pem.write_to_path(ca_file)
        tls = {"ssl_context": context, "auth_require_tls": False} if mode == "ssl" else {"tls_context": context}
        super().__init__(authenticator=self._authenticate, auth_required=True, **tls)
        self.url = self.url.replace("mailto://", "mailtos://me:p%40ss%2Fword@") + "&mode=ssl" * (mode == "ssl")

    def _authenticate(self, server, session, envelope, mechanism, given):
        return AuthResult(success=(given.login, given.password) == (b"me", b"p@ss/word"), handled=False)


class Chats(Site):
    """It answers CONNECT by itself, with a certificate of its own authority for the services' names."""

    def __init__(self, ca_file):
        super().__init__()
        authority, self._context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        names = ("discord.com", "oapi.dingtalk.com", "hooks.slack.com", "api.sendgrid.com")
        authority.issue_cert(*names).configure_cert(self._context)
        authority.cert_pem.write_to_path(ca_file)
        self.settings = {"notify_proxy": self.origin, "ca_file": str(ca_file)}
        self.taken = {"discord": [], "dingtalk": [], "slack": [], "sendgrid": []}
        self.refusals = {}  # by service: what it answers instead
        self.otherwise = self._response

    def _response(self, request):
        if request.method == "CONNECT":
            request.socket.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            with (
                self._context.wrap_socket(request.socket.dup(), server_side=True) as inner,
                inner.makefile("rb") as stream,
            ):
                self._serve(inner, stream)
            return None
        service = request.headers["host"].split(".")[-2]
        return self.refusals.get(service) or getattr(self, f"_{service}")(json.loads(request.body))

    def _discord(self, sent):
        if len(sent.get("content", "")) > 2000:
            return data({"code": 50035, "message": "Invalid Form Body"}, 400)
        self.taken["discord"].append(sent["content"])
        return response(status=204)

    def _dingtalk(self, sent):
        if sent.get("msgtype") != "text" or len(sent["text"]["content"].encode()) > 20_000:
            return data({"errcode": 40035, "errmsg": "缺少参数"})
        self.taken["dingtalk"].append(sent["text"]["content"])
        return data({"errcode": 0, "errmsg": "ok"})

    def _slack(self, sent):
        self.taken["slack"].append(json.dumps(sent, ensure_ascii=False))
        return response("ok", kind="text/plain")

    def _sendgrid(self, sent):
        self.taken["sendgrid"].append(sent["content"][0]["value"])
        return response(status=202)
