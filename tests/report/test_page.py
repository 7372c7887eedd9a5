import base64
import re

import polars as pl
import pytest

HOSTILE = "<script>alert(1)</script> $\\frac{$"


@pytest.mark.draws
def test_the_report_is_whole_and_users_text_stays_text(project):
    project.edit("trials", lambda table: table.with_columns(group=pl.Series([HOSTILE, "_b"] * 48)))
    project.edit("sessions", lambda table: table.with_columns(pl.col("session").replace("synthetic-f00-0", HOSTILE)))
    project.audio("synthetic-f00-0").unlink()
    project.run(skip_bad=True)
    page = (project.out / "report.html").read_text()
    for heading in (
        "Tippett",
        "By group",
        "Score distributions",
        "EM convergence",
        "NAP spectrum",
        "Time per stage",
        "no such file",
        "[ubm]",
    ):
        assert heading in page
    assert "<script" not in page and page.count("&lt;script&gt;") == 2
    assert all(link.startswith(("#", "data:")) for link in re.findall(r'(?:src|href)="(.*?)"', page))
    drawn = "".join(base64.b64decode(each).decode() for each in re.findall(r'base64,(.*?)"', page))
    assert "&lt;script&gt;" in drawn and "_b<" in drawn and "<script" not in drawn
    assert str(project.folder) not in page
    assert (project.out / "det.png").read_bytes().startswith(b"\x89PNG")
