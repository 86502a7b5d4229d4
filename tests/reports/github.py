"""Markdown as GitHub's own parser reads it."""

import re
from html.parser import HTMLParser

import cmarkgfm
from cmarkgfm.cmark import Options


class Page(HTMLParser):
    def __init__(self, markdown):
        super().__init__()
        self.tags, self.tables, self.comments = [], [], []
        self.text = self.prose = ""
        self._open = []
        # Unsafe, so that any HTML that got through shows as a tag.
        options = Options.CMARK_OPT_UNSAFE | Options.CMARK_OPT_FOOTNOTES
        self.feed(cmarkgfm.github_flavored_markdown_to_html(markdown, options))
        self.close()

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        if tag == "br":
            return self.handle_data(" / ")
        self._open.append(tag)
        if tag == "table":
            self.tables.append([])
        elif tag == "tr":
            self.tables[-1].append([])
        elif tag in ("td", "th"):
            self.tables[-1][-1].append("")
        return None

    def handle_endtag(self, tag):
        if tag != "br":
            assert self._open.pop() == tag

    def handle_comment(self, data):
        self.comments.append(data)

    def handle_data(self, data):
        self.text += data
        self.prose += " " if "code" in self._open else data
        if {"td", "th"} & set(self._open):
            self.tables[-1][-1][-1] += data

    def table(self, *headers):
        """The first with these headers among its own, as a dict for each row."""
        found = next(table for table in self.tables if set(headers) <= set(table[0]))
        return [dict(zip(found[0], row, strict=True)) for row in found[1:]]

    @property
    def live(self):
        """What GitHub would go on to make into a mention, a reference, an emoji or a formula."""
        return re.findall(r"@\w|#\d|GH-\d|:[a-z_]+:|\$", self.prose)
