"""The store's figures in Prometheus's text format."""

from the_loop.store.reader import PROBLEM, Reader

_OPEN = "FROM board WHERE ended_at IS NULL"

# The name, its type, what it counts, its label, and a query for (label, value) rows.
_METRICS = (
    ("open_items", "gauge", "Open items.", "waits_for", f"SELECT waits_for, count(*) {_OPEN} GROUP BY 1"),
    ("agents", "gauge", "Agents of open items.", "state", f"SELECT agent, count(*) {_OPEN} GROUP BY 1"),
    (
        "ended_items",
        "gauge",
        "Items in the archive.",
        "outcome",
        "SELECT outcome, count(*) FROM board WHERE outcome != '' GROUP BY 1",
    ),
    ("inbox_waiting", "gauge", "Inputs not yet decided.", "", "SELECT '', count(*) FROM inbox WHERE fate IS NULL"),
    ("outbox_waiting", "gauge", "Effects not yet done.", "lane", "SELECT lane, count(*) FROM outbox GROUP BY 1"),
    ("outbox_retrying", "gauge", "Effects being retried.", "", "SELECT '', count(error) FROM outbox"),
    ("problems", "gauge", "Standing problems.", "", f"SELECT '', count(*) FROM notes WHERE key GLOB '{PROBLEM}*'"),
    ("events_total", "counter", "Events logged.", "", "SELECT '', coalesce(max(id), 0) FROM log"),
    ("tokens_total", "counter", "Tokens used, cache reads aside.", "", "SELECT '', total(tokens) FROM usage"),
    ("cost_usd_total", "counter", "Cost, where agents report it.", "", "SELECT '', total(cost_usd) FROM usage"),
    ("phase_visits_total", "counter", "Visits to a phase.", "phase", "SELECT node, visits FROM node_times"),
    ("phase_seconds_total", "counter", "Time in a phase.", "phase", "SELECT node, seconds FROM node_times"),
    ("phase_people_seconds_total", "counter", "Waits for people.", "phase", "SELECT node, for_people FROM node_times"),
)


def exposition(reader: Reader) -> str:
    """Label values are our own words or checked node ids, so none needs escaping."""
    lines = []
    for name, kind, meaning, label, query in _METRICS:
        lines += [f"# HELP the_loop_{name} {meaning}", f"# TYPE the_loop_{name} {kind}"]
        for word, value in reader.db.execute(query):
            labels = f'{{{label}="{word}"}}' if label else ""
            lines.append(f"the_loop_{name}{labels} {value}")
    return "\n".join(lines) + "\n"
