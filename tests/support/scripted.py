"""Sites that need JavaScript."""

import json
import mimetypes
from pathlib import Path
from urllib.parse import quote

from tests.support.nights import word
from tests.support.offline import IMAGE
from tests.support.running import children_of, path_of
from tests.support.sites import response

BUILT = Path(__file__).parents[2] / ".cache/react_shop"
ON_LOOPBACK = r"^(?!https?://127\.)"  # as `exclude`, for other people's scripts


def shell(code="", markup="<div id=app></div>", **headers):
    return response(f"<!doctype html><title>App</title>{markup}<script>{code}</script>", **headers)


def script(code):
    return response(code, kind="text/javascript")


def data(value, status=200, **headers):
    return response(json.dumps(value), status, "application/json", **headers)


def showing(path):
    """Code that shows what the path answers."""
    return f"""app.textContent = "Loading"; fetch("{path}").then(r => r.json())
        .then(said => app.innerHTML = said, () => app.textContent = "Sorry, something has gone amiss")"""


def file(path):
    return response(path.read_bytes(), kind=mimetypes.guess_type(path)[0])


def texts(crawld):
    return {path_of(row["url"]): " ".join(row["text"].split()) for row in crawld.rows("url", "text")}


def descendants(pid):
    return [each for child in children_of(pid) for each in (child, *descendants(child))]


def catalogue(site, count):
    """Without a framework. Returns the text of each page."""
    paths = [f"/item/{number}" for number in range(count)]
    site.routes["/app.js"] = script(showing("/api").replace('"/api"', '"/api" + location.pathname'))
    for path in ("/", *paths):
        site.routes[path] = shell(markup="<div id=app></div><script src=/app.js></script>", ETag='"shell"')
    site.routes["/api/"] = data("".join(f"<a href={path}></a>" for path in paths) + "All")
    site.routes |= {f"/api{path}": data(f"All about {word(number)}") for number, path in enumerate(paths)}
    return {"/": "All"} | {path: f"All about {word(number)}" for number, path in enumerate(paths)}


def react_shop(site, count):
    """Returns the paths of its pages."""
    products = [{"id": number, "name": f"Tool {word(number)}", "price": 10 + number} for number in range(count)]
    site.otherwise = file(BUILT / "dist/index.html")
    site.routes = {f"/assets/{path.name}": file(path) for path in (BUILT / "dist/assets").iterdir()}
    site.routes |= {f"/api/products/{product['id']}": data(product) for product in products}
    site.routes["/api/products"] = data(products)
    site.routes["/robots.txt"] = response(status=404)
    site.routes["/tool.gif"] = response(IMAGE, kind="image/gif")
    return {"/", "/about", *(f"/products/{number}" for number in range(count))}


def docsify(site):
    """Returns the paths of its pages."""
    names = ("install", "guide/usage", "guide/锤子")
    settings = (
        "<script>window.$docsify = {loadSidebar: true, subMaxLevel: 2, alias: {'/.*/_sidebar.md': '/_sidebar.md'}}"
    )
    site.routes["/"] = response(f"<!doctype html><div id=app></div>{settings}</script><script src=docsify.js></script>")
    site.routes["/docsify.js"] = file(BUILT / "node_modules/docsify/lib/docsify.min.js")
    pages = {name: f"# On {name}\n\nAll about {name}.\n\n## More\n\nSee [this](install.md#more)." for name in names}
    pages |= {
        "README": "# Tools\n\nWelcome.",
        "_sidebar": "* [Home](/)\n" + "".join(f"* [{n}]({n}.md)\n" for n in names),
    }
    site.routes |= {quote(f"/{name}.md"): response(text, kind="text/markdown") for name, text in pages.items()}
    return {"/", *(f"/#/{quote(name)}" for name in names)}
