"""Markdown output."""


def markdown_row(cells):
    return "| " + " | ".join(cells) + " |"


def markdown_header(titles):
    return markdown_row(titles) + "\n" + markdown_row(["---"] * len(titles))
