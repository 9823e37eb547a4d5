"""Crawlee's ParselCrawler with its file storage, and every page stored."""

import asyncio
import sys
from pathlib import Path

from crawlee import ConcurrencySettings
from crawlee.crawlers import ParselCrawler


async def crawl(seeds, at_once):
    concurrency = ConcurrencySettings(min_concurrency=at_once, desired_concurrency=at_once, max_concurrency=at_once)
    crawler = ParselCrawler(respect_robots_txt_file=True, concurrency_settings=concurrency, configure_logging=False)

    @crawler.router.default_handler
    async def keep(context):
        html = (await context.http_response.read()).decode()
        title = context.selector.css("title::text").get()
        await context.push_data({"url": context.request.url, "title": title, "html": html})
        await context.enqueue_links(strategy="same-hostname")

    await crawler.run(seeds)


asyncio.run(crawl(Path(sys.argv[1]).read_text().split(), int(sys.argv[2])))
