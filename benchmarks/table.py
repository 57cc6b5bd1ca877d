"""Markdown output."""


def markdown_row(cells):
    return "| " + " | ".join(cells) + " |"


def markdown_header(titles):
    return markdown_row(titles) + "\n" + markdown_row(["---"] * len(titles))


def duration(seconds):
    return f"{1000 * seconds:.3g} ms" if seconds < 0.9995 else f"{seconds:,.2f} s"
