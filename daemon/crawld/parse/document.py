"""A response's body, and what can be read from it. Each part is made once, and only when it is asked for."""

from codecs import BOM_UTF8
from copy import deepcopy
from typing import Self

from crawld.model.lazy import lazy
from crawld.model.tasks import Body
from crawld.parse import charset, compression, html, links, media, noise, text
from crawld.parse.html import Element


class Document:
    """Its tree is shared, so whoever would change that takes `copy_of_tree`. It can be pickled until it is read."""

    def __init__(self, url: str, body: bytes, content_type: str | None, encoding: str | None) -> None:
        """A body without an `encoding` is no text."""
        self.url = url
        self.body = body
        self.content_type = content_type or ""
        self.encoding = encoding
        self.agent_token = ""  # for meta tags that address one crawler

    @classmethod
    def received(cls, url: str, body: bytes, content_type: str, charset_label: str | None) -> Self:
        """Finds the charset of a text."""
        document = cls(url, body, content_type, None)
        if document.is_html or media.is_text(content_type):
            is_markup = document.is_html or content_type.endswith("xml")
            document.source, document.encoding = charset.decode(body, charset_label, is_markup=is_markup)
        return document

    @classmethod
    def stored(cls, url: str, body: Body) -> Self:
        return cls(url, compression.decompress(body.compressed), body.content_type, body.encoding)

    @property
    def is_html(self) -> bool:
        return self.content_type in media.HTML_TYPES

    @property
    def size(self) -> int:
        return len(self.body)

    @lazy
    def source(self) -> str:
        return charset.decode_as(self.body, self.encoding or "utf-8")

    @lazy
    def _utf8(self) -> bytes:
        is_clean = self.encoding == "utf-8" and "\ufffd" not in self.source and not self.body.startswith(BOM_UTF8)
        return self.body if is_clean else self.source.encode()

    @lazy
    def tree(self) -> Element:
        return html.parse(self._utf8)

    @lazy
    def without_noise(self) -> noise.Digest:
        utf8 = self.body if self.encoding in (None, "utf-8") else self.source.encode()
        return noise.digest(utf8, f"{self.content_type};{self.encoding}", is_html=self.is_html)

    def copy_of_tree(self) -> Element:
        return deepcopy(self.tree)

    @lazy
    def head(self) -> html.Fields:
        return html.read(self.tree, self.agent_token)

    @property
    def title(self) -> str | None:
        return self.head.title

    @lazy
    def links(self) -> links.Links:
        return links.read(self.tree, self.url, self.encoding or "utf-8")

    @lazy
    def has_password_field(self) -> bool:
        return any(field.get("type", "").lower() == "password" for field in self.tree.iter("input"))

    @lazy
    def visible(self) -> text.Visible:
        return text.Visible(self.tree)

    @lazy
    def blocks(self) -> list[str]:
        """The visible text."""
        return self.visible.blocks()
