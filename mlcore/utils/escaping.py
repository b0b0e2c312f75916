"""Escape user text, so that no output format interprets it as markup."""

import html
import json
import re

from mlcore.runtime.formatting import remove_control_characters

_MARKUP_PATTERN = re.compile(r"[\\`*_{}\[\]()<>#+\-.!|~$&:=]")
# Links, emoji and arrows are parsed after unescaping, so a word joiner (U+2060) must split them.
_AUTO_FORMAT_PATTERN = re.compile(
    r":(?=\S)(?!\d\d\s)|@|\bwww(?=\.)|[-<>~](?=[-=>]\s)|<(?=-)", re.IGNORECASE
)
_FRONT_MATTER_MARKUP_PATTERN = re.compile(
    r"[*`<>\[\]$&~@|:\x7f-\x9f\u2028\u2029]|(?<![^\W_])_|_(?![^\W_])|(?<=www)\."
)


def escape_markdown(text: object) -> str:
    def escape_match(match: re.Match[str]) -> str:
        prefix = match.string[: match.start()]
        # These are markup only at the start of a list item. Unescaped, the source is more readable.
        is_literal = match[0] in ".-+():=" and prefix.strip(" 0123456789")
        return match[0] if is_literal or match[0] == "(" else "\\" + match[0]

    return _MARKUP_PATTERN.sub(
        escape_match,
        _AUTO_FORMAT_PATTERN.sub("\\g<0>\u2060", remove_control_characters(text).strip()),
    )


def escape_chart_text(text: object, max_length: int = 36) -> str:
    """Truncate `text` to `max_length` characters and escape it for Plotly.

    Plotly interprets some HTML tags, and TeX between dollar signs.
    """
    line = remove_control_characters(text)
    line = line if len(line) <= max_length else line[: max_length - 1] + "…"
    return html.escape(line, quote=False).replace("$", "&#36;").replace("%{", "%\u2060{")


def format_front_matter_value(value: object) -> str:
    """Serialize `value` as JSON, which is also valid YAML.

    Markup characters in strings are escaped, because some viewers render front matter as
    Markdown.
    """

    def escape_string(string_match: re.Match[str]) -> str:
        return _FRONT_MATTER_MARKUP_PATTERN.sub(
            lambda character_match: f"\\u{ord(character_match[0]):04x}", string_match[0]
        )

    return re.sub(r'"(?:[^"\\]|\\.)*"', escape_string, json.dumps(value, ensure_ascii=False))


def format_cell_html(cell: object) -> str:
    """Return a table cell as HTML, with any interval on a line below its value."""
    return re.sub(
        r" (\([^()]{1,20} to [^()]{1,20}\))", r"<br><small>\1</small>", html.escape(str(cell))
    )
