"""An SMTP server on loopback. It prints each mail as a line of JSON, and turns the first few away."""

import json
import signal
import sys
from email import message_from_bytes, policy

from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult


class Handler:
    refusals = int(sys.argv[2])

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address.startswith("gone@"):
            return "550 No such user"
        if address.startswith("full@"):
            return "452 Mailbox full"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        mail = message_from_bytes(envelope.content, policy=policy.default)
        fields = {"to": envelope.rcpt_tos, "headers": dict(mail.items()), "text": mail.get_content()}
        print(json.dumps(fields), flush=True)
        self.refusals -= 1
        return "451 Try again later" if self.refusals >= 0 else "250 OK"


def authenticate(server, session, envelope, mechanism, data):
    return AuthResult(success=(data.login, data.password) == (b"runboard", b"p@ss word"), handled=False)


options = {"authenticator": authenticate, "auth_required": True, "auth_require_tls": False}
Controller(Handler(), hostname="127.0.0.1", port=int(sys.argv[1]), **options).start()
signal.pause()
