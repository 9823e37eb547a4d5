"""The SDK's own client calls every tool of `crawld mcp`."""

import asyncio
import json
import sys

from mcp import Client, StdioServerParameters

from tests.support.handbook import Handbook, paragraph
from tests.support.sites import page


def test_an_agent_reads_the_store_in_bounded_parts(crawld, site, calendar):
    book = Handbook(site, 120)
    path = next(iter(book.pages))
    book.pages[path] = [["招标公告", ["本项目公开招标。"]], ["Long", [paragraph(n) for n in range(200)]]]
    book.publish()
    calendar.days = -2
    crawld.crawl(site.url())
    calendar.days = 0
    book.pages[path][0][1] = ["本项目已经中标。"]
    book.publish()
    site.routes["/"] = page(*book.pages)
    crawld.crawl(recrawl=True)
    url, called = site.url(path), set()

    async def talk(client):
        async def ask(tool, **arguments):
            result = await client.call_tool(tool, arguments)
            assert not result.is_error, result.content
            assert len(json.dumps(result.structured_content, ensure_ascii=False)) < 20_000
            called.add(tool)
            return result.structured_content

        async def whole(tool, key, **arguments):
            parts = [await ask(tool, **arguments)]
            while (offset := parts[-1]["next_offset"]) is not None:
                parts.append(await ask(tool, **arguments, offset=offset))
            assert len(parts) > 1
            return [each for part in parts for each in part[key]]

        assert [hit["url"] for hit in (await ask("search", query="中标"))["results"]] == [url]
        assert (await ask("page", url=url, section="招标公告"))["text"].endswith("## 招标公告\n\n本项目已经中标。")
        assert (await ask("page", url=url, section="#招标公告", at="1d"))["text"].endswith("本项目公开招标。")
        assert "".join(await whole("page", "text", url=url, section="long")).count(" tells of ") == 800
        assert len({each["url"] for each in await whole("changes", "changes", run=1)}) == 121
        assert [each["change"] for each in (await ask("history", url=url))["versions"]] == ["new", "changed"]
        assert "+本项目已经中标。" in (await ask("diff", url=url))["lines"]
        assert (await ask("why", url=url))["jobs"][0]["outcome"] == "ok"
        assert (await ask("status"))["jobs"][0]["pages"] == 121
        wrong = await client.call_tool("page", {"url": url, "section": "Lang"})
        assert wrong.is_error and "did you mean 'Long'" in wrong.content[0].text
        tools = (await client.list_tools()).tools
        assert {tool.name for tool in tools} == called and all(tool.annotations.read_only_hint for tool in tools)

    async def main():
        command = ["-m", "crawld", "mcp", f"--state={crawld.state}"]
        async with Client(StdioServerParameters(command=sys.executable, args=command)) as client:
            await talk(client)

    site.log.clear()
    asyncio.run(main())
    assert site.log == []
