"""Selects a report's file format by extension."""

from collections.abc import Callable

from traceloupe.errors import InputError
from traceloupe.monitoring.report import MonitorReport


def select_report_serializer(file_name: str) -> Callable[[MonitorReport], str]:
    match file_name.lower().rpartition(".")[2]:
        case "html" | "htm":
            from traceloupe.reports.monitor.document import render_report_html  # Most runs in CI draw no chart.

            return render_report_html
        case "json":
            return MonitorReport.to_json
        case "csv":
            return MonitorReport.to_csv
    raise InputError(f"{file_name} does not say which kind of report it is. End it in .html, .json or .csv.")
