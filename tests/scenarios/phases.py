"""Choosing phases as a person does."""

SHORT = "the-loop execute without spec-chain, review-chain"


def checklist(ticket):
    return next(comment for comment in reversed(ticket.issue.comments) if "- [x]" in comment.body)


def untick(comment, name, by):
    lines = [line.replace("[x]", "[ ]") if name in line else line for line in comment.body.split("\n")]
    comment.edit("\n".join(lines), by=by)
