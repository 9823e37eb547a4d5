"""A site whose pages have articles of a real length inside a template, and the ways in which it can fail."""

import itertools
import random
import time

from tests.support.nights import word
from tests.support.sites import redirect, response, robots

COMMON = "the of and to in is that it for with as on was by this at from or an but not are we".split()  # noqa: SIM905
DESIGNS = (
    "<header><p>{banner}</p><nav>{menu}</nav></header><main>{main}</main><footer><p>{footer}</p></footer>",
    "<div class=top>{menu}<b>Latest news and views, every day</b></div><article>{main}</article>"
    "<div>{banner}</div><p>Proudly made with another theme. Go back to the top.</p><small>{footer}</small>",
)
PLACEHOLDERS = ("error", "error_within", "bare", "default_page", "home")
LOSSES = (*PLACEHOLDERS, "missing", "soft_404", "forbidden", "noindex", "blank", "redirect", "moved_home")


class Magazine:
    """`articles` has each path's title and paragraphs, and `faults` how some of those paths fail."""

    def __init__(self, site, pages, *, seed=0, is_chinese=False):
        self.site, self.dice, self.is_chinese = site, random.Random(seed), is_chinese
        self._numbers = itertools.count()
        self.articles, self.faults = {}, {}
        self.design, self.banner, self.ab_lines = 0, self.sentence(14), [""]
        self._menu = "".join(f'<a href="/">{self.sentence(2)}</a> ' for _ in range(30))
        self._footer = " ".join(self.sentence(12) for _ in range(10))
        site.otherwise = self._serve
        for _ in range(pages - 1):
            self.publish()

    def sentence(self, words):
        dice = self.dice
        if self.is_chinese:
            return "".join(chr(0x4E00 + int(dice.paretovariate(0.4)) % 3000) for _ in range(2 * words)) + "。"
        return " ".join(
            dice.choice(COMMON) if dice.random() < 0.4 else word(dice.randrange(3000)) for _ in range(words)
        )

    def text(self):
        return [self.sentence(self.dice.randint(15, 60)) for _ in range(self.dice.randint(1, 5))]

    def publish(self):
        path = f"/{word(next(self._numbers))}"
        self.articles[path] = [self.sentence(4), self.text()]
        return path

    def spoil(self, fault, count):
        """Returns the paths that fail so from now on."""
        paths = self.dice.sample(sorted(self.articles.keys() - self.faults.keys()), count)
        self.faults |= dict.fromkeys(paths, fault)
        return paths

    def urls(self, paths=None):
        return {self.site.url(path) for path in (("/", *self.articles) if paths is None else paths)}

    def _page(self, title, main, **headers):
        footer = f"{self._footer}<p>Page made in {self.dice.random():.4f} seconds" * (self.design == 1) or self._footer
        banner = f"{self.banner}</p><p>{self.dice.choice(self.ab_lines)}"
        body = DESIGNS[self.design].format(banner=banner, menu=self._menu, main=main, footer=footer)
        suffix = ("| The Magazine", "– Magazine")[self.design]
        return response(f"<!doctype html><meta charset=utf-8><title>{title} {suffix}</title>{body}", **headers)

    def _home(self):
        latest = "".join(f"<p>{text[0]}</p>" for _, text in list(self.articles.values())[-3:])
        links = "".join(f'<li><a href="{path}">{title}</a>' for path, (title, _) in self.articles.items())
        return self._page("Home", f"{latest}<ul>{links}</ul>")

    def _serve(self, request):
        path = request.target
        if path == "/robots.txt":
            forbidden = (f"Disallow: {path}$\n" for path, fault in self.faults.items() if fault == "forbidden")
            return robots("User-agent: *\n" + "".join(forbidden))
        if path == "/":
            return self._home()
        if path not in self.articles:
            return response(status=404)
        title, text = self.articles[path]
        whole = f"<h1>{title}</h1>" + "".join(f"<p>{paragraph}</p>" for paragraph in text)
        sorry = (
            "系统繁忙，暂时无法显示，请稍后再试。"
            if self.is_chinese
            else "Sorry, we cannot show this just now. Try later."
        )
        incident = f"<p>{path} at {time.time()}, request {word(next(self._numbers) + 7919)}</p>"
        match self.faults.get(path):
            case "error":
                return response(f"<meta charset=utf-8><title>Error</title><p>{sorry}</p>{incident}")
            case "error_within":
                return self._page(title, f"<h1>{title}</h1><p>{sorry}</p>{incident}")
            case "bare":
                return self._page(title, f"<h1>{title}</h1>")
            case "sold_out":
                return self._page(title, f"<h1>{title}</h1><p>We are sorry, but {title} is no longer sold here.</p>")
            case "default_page":
                text = " ".join(word(number) for number in range(4000, 4400))
                return response(f"<title>It works</title><p>This is the default page of the server. {text}")
            case "home":
                return self._home()
            case "missing":
                return response(status=404)
            case "soft_404":
                return response("<title>Page not found</title><h1>Page not found</h1>")
            case "blank":
                return response()
            case "redirect":
                return redirect("/")
            case "moved_home":
                return redirect("/", 301)
        return self._page(title, whole, X_Robots_Tag=["noindex"] * (self.faults.get(path) == "noindex"))
