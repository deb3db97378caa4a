import base64
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from matplotlib import pyplot

HOSTILE = '<script>alert("$x^$")</script>&名\x01'


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.links += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


@pytest.mark.filterwarnings("error")
def test_the_report_stands_alone_and_names_stay_text(data, solve, tmp_path):
    data.rename("venue", HOSTILE).rename("author", "</title><i>")
    solve(data, target="</title><i>", max_hops=2).report(tmp_path / "report.html")
    page = Page((tmp_path / "report.html").read_text("utf-8"))
    assert not page.tags & {"script", "link", "i"}
    assert f"-appears_in-> {HOSTILE}" in page.text
    assert len(page.links) == 5
    drawn = ""
    for link in page.links:
        svg = base64.b64decode(link.removeprefix("data:image/svg+xml;base64,"))
        drawn += "".join(ElementTree.fromstring(svg).itertext())
    assert 'alert("$x^$")' in drawn


def test_plots_show_the_result(data, fit_any):
    result = fit_any(data)
    bars = result.plot.importance(k=2).patches
    assert [bar.get_width() for bar in bars] == [
        e.importance for e in result.ranking[:2]
    ]
    shown = result.plot.attention(nodes=("author", range(30)))
    assert shown.images[0].get_array().shape[1] == 30
    assert (
        sum(len(c.get_offsets()) for c in result.plot.embeddings().collections) == 200
    )
    losses = result.plot.learning_curves().lines[1].get_ydata()
    assert list(losses) == [record["val_loss"] for record in result.history]
    assert "venue\n20" in [text.get_text() for text in result.plot.schema().texts]
    pyplot.close("all")
