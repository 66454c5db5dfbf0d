"""Text that every Python has, for quick runs and for the tests."""


def python_reference():
    """Paragraphs of the language reference that ships with Python."""
    from pydoc_data.topics import topics

    paragraphs = (
        " ".join(part.split()) for topic in topics.values() for part in topic.split("\n\n")
    )
    return list(dict.fromkeys(text for text in paragraphs if len(text) > 80))
