"""Scrapy, set up as its manual advises for broad crawls, with JOBDIR and every page stored."""

import sys
from pathlib import Path
from urllib.parse import urlsplit

import scrapy
from scrapy.crawler import CrawlerProcess
from scrapy.linkextractors import LinkExtractor

seeds, at_once = Path(sys.argv[1]).read_text().split(), int(sys.argv[2])


class Everything(scrapy.Spider):
    name = "everything"
    allowed_domains = tuple(urlsplit(seed).hostname for seed in seeds)
    extractor = LinkExtractor()

    async def start(self):
        for seed in seeds:
            yield scrapy.Request(seed)

    def parse(self, response):
        yield {"url": response.url, "title": response.css("title::text").get(), "html": response.text}
        for link in self.extractor.extract_links(response):
            yield scrapy.Request(link.url)


process = CrawlerProcess(
    {
        "JOBDIR": "job",
        "FEEDS": {"pages.jsonl": {"format": "jsonlines"}},
        "ROBOTSTXT_OBEY": True,
        "CONCURRENT_REQUESTS": at_once,
        "CONCURRENT_REQUESTS_PER_DOMAIN": 2,
        "DOWNLOAD_DELAY": 0,
        "SCHEDULER_PRIORITY_QUEUE": "scrapy.pqueues.DownloaderAwarePriorityQueue",
        "DEPTH_PRIORITY": 1,
        "SCHEDULER_DISK_QUEUE": "scrapy.squeues.PickleFifoDiskQueue",
        "SCHEDULER_MEMORY_QUEUE": "scrapy.squeues.FifoMemoryQueue",
        "REACTOR_THREADPOOL_MAXSIZE": 20,
        "COOKIES_ENABLED": False,
        "TELNETCONSOLE_ENABLED": False,
        "LOG_LEVEL": "WARNING",
    }
)
process.crawl(Everything)
process.start()
