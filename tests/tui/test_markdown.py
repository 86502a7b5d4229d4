from rich.console import Console

from sparkqual.tui.panels.markdown import Preview

REPORT = """<details><summary><b>Check</b> <code>a&lt;b</code></summary>

| Arm |
|---|
| passed<br><sub>expected `<br>`</sub> |

</details>
"""


def test_a_preview_unfolds_the_report_and_keeps_its_breaks_and_code():
    rows = Console(width=40).render_lines(Preview(REPORT))
    lines = ["".join(segment.text for segment in row).strip(" ─") for row in rows]
    assert list(filter(None, lines)) == ["Check a<b", "Arm", "passed", "expected <br>"]
