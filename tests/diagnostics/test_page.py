from html.parser import HTMLParser

import numpy as np
import pytest

import dsfast
from dsfast import simulate

HOSTILE = "<script>\"'&\x1b\ud800"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text, self.open = [], set(), "", []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes.update(name for name, _ in attributes)
        self.open += [tag] * (tag != "meta")

    def handle_endtag(self, tag):
        assert self.open.pop() == tag

    def handle_data(self, data):
        self.text += data + "\n"


def diagnose(votes):
    return dsfast.diagnose(votes, dsfast.aggregate(votes, "projected_em"))


@pytest.fixture(scope="module")
def hostile():
    crowd = simulate.one_coin(300, 6, [0.8] * 5 + [0.1])
    _, workers, labels = crowd.votes.to_csr()
    columns = np.repeat(range(300), 6), workers, labels
    named = ([f"{HOSTILE}{code}" for code in column] for column in columns)
    return diagnose(dsfast.LabelMatrix.from_triples(*named))


def test_the_page_has_every_part(hostile):
    page = Page(hostile.to_html())
    assert not page.open
    for heading in [
        "Workers",
        "Flagged workers",
        "Confusion",
        "Confidence",
        "Tasks to label again",
    ]:
        assert f"\n{heading}\n" in page.text
    assert f"({hostile.expected_error:.1%})" in page.text
    assert "adversary" in page.text
    assert "polyline" in page.tags


def test_users_text_stays_text(hostile):
    html = hostile.to_html(title=f"</title>{HOSTILE}")
    page = Page(html.encode().decode())
    assert "script" not in page.tags
    assert "<script>\"'&\\x1b\\ud8005" in page.text
    assert page.text.count("</title><script>") == 2
    assert "\x1b" not in html + str(hostile)


def test_the_page_fetches_nothing(hostile):
    html = hostile.to_html()
    assert not {"src", "href"} & Page(html).attributes
    assert "url(" not in html and "@import" not in html


def test_the_page_does_not_grow_with_the_crowd():
    crowd = simulate.one_coin(3000, 5000, 0.6, n_classes=100, labels_per_task=4)
    html = diagnose(crowd.votes).to_html()
    assert len(html) < 250_000
    assert "16 commonest classes of 100" in html
