"""metrics.json, a self-contained HTML report and a table of signals, from one bag or several."""

from stillheart.report.run import Sources
from stillheart.report.summary import print_summary
from stillheart.report.writing import write_report

__all__ = ["Sources", "print_summary", "write_report"]
