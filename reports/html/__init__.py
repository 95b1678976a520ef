"""Self-contained HTML pages. All that they say is in the markup, and the script only makes it easier to walk."""

from quiesce.reports.html.pages import check_page, conform_page, diff_page, prove_page, report_page

__all__ = ["check_page", "conform_page", "diff_page", "prove_page", "report_page"]
