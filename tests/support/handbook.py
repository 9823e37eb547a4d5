"""A site of pages with sections, which changes by the throw of dice."""

from tests.support.nights import word
from tests.support.sites import response


def paragraph(seed, sentences=4):
    return " ".join(
        f"Part {word(seed)} tells of {word(seed * 31 + number)} and {word(seed * 17 + number + 7)} at some length."
        for number in range(sentences)
    )


class Handbook:
    """`pages` has each page's sections, and each of those is a heading with a list of paragraphs."""

    def __init__(self, site, pages=12):
        self.site, self.pages, self.footer, self.extra, self._count = (
            site,
            {},
            "Made by the makers of handbooks.",
            {},
            0,
        )
        for _ in range(pages):
            self.add()
        self.publish()

    def _next(self):
        self._count += 1
        return self._count

    def _section(self):
        return [f"About {word(self._next())}", [paragraph(self._next()) for _ in range(3)]]

    def add(self):
        self.pages[path := f"/{word(self._next())}"] = [self._section() for _ in range(3)]
        return path

    def _html(self, title, body):
        footer = f"<div><p>{self.footer}</p></div>"
        return response(
            f"<!doctype html><meta charset=utf-8><title>{title}</title><div><h1>{title}</h1>{body}</div>{footer}"
        )

    def publish(self):
        links = "".join(f'<li><a href="{path}">{path}</a>' for path in self.pages)
        self.site.routes = {"/": self._html("Contents", f"<ul>{links}</ul>")}
        for path, sections in self.pages.items():
            body = "".join(
                f'<h2 id="{heading.split()[-1]}">{heading}</h2>' + "".join(f"<p>{each}</p>" for each in paragraphs)
                for heading, paragraphs in sections
            )
            self.site.routes[path] = self._html(f"The page {path[1:]}", body + self.extra.get(path, ""))

    def pass_a_day(self, dice):
        for _ in range(dice.randint(0, 3)):
            sections = self.pages[path := dice.choice(list(self.pages))]
            match dice.choice(["edit", "edit", "insert", "drop", "rename", "add", "delete", "footer"]):
                case "edit":
                    dice.choice(sections)[1][dice.randrange(3)] += f" It now says {word(self._next())} too."
                case "insert":
                    sections.insert(dice.randrange(len(sections)), self._section())
                case "drop" if len(sections) > 2:
                    sections.pop(dice.randrange(len(sections)))
                case "rename":
                    dice.choice(sections)[0] = f"About {word(self._next())}"
                case "add":
                    self.add()
                case "delete" if len(self.pages) > 10 and path not in self.extra:
                    del self.pages[path]
                case "footer":
                    self.footer = f"Made by the makers of handbooks, and {word(self._next())}."
        self.publish()
