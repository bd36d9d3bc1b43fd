from urllib.parse import quote

import pytest
from playwright.sync_api import expect


class Reader:
    """Someone at the dashboard of one server."""

    def __init__(self, page, base_url):
        self.page, self.base_url = page, base_url
        self.console_errors, self.requests = [], []
        page.on("console", lambda message: message.type == "error" and self.console_errors.append(message.text))
        page.on("request", lambda request: self.requests.append(request.url))

    def open(self, path):
        self.page.goto(self.base_url + path)
        return self.settled()

    def open_run(self, run_id, query=""):
        return self.open(f"/runs/{quote(run_id, safe='')}{query}")

    def settled(self):
        """Waits until the page shows what its URL asks for."""
        expect(self.page.locator("html")).to_have_attribute("data-shown", self.page.evaluate("location.href"))
        return self.page

    def follow(self, link):
        link.click()
        return self.settled()

    def choose(self, label, option):
        self.page.get_by_role("group", name=label, exact=True).get_by_role("button").first.click()
        self.page.get_by_role("option", name=option, exact=True).click()

    def figure(self, label):
        return self.page.locator(".figure", has=self.page.get_by_text(label, exact=True)).locator("strong")

    def rows(self, within):
        """The text of each cell of a table."""
        return self.page.locator(f"{within} tbody tr").evaluate_all(
            "rows => rows.map(row => [...row.cells].map(cell => cell.innerText))"
        )


@pytest.fixture
def visit(page):
    """`visit(server)` gives a Reader. A console error or a request to anywhere else fails the test."""
    readers = []

    def start(server, prefix=""):
        readers.append(Reader(page, server.url + prefix))
        return readers[-1]

    yield start
    page.close()  # before its server stops
    for reader in readers:
        assert reader.console_errors == []
        assert [url for url in reader.requests if not url.startswith((reader.base_url, "data:"))] == []
