"""JSON and TOML, as plain data that is safe to walk, print and compare."""

import json
import re
import tomllib
from collections import Counter
from collections.abc import Iterator
from typing import Any

from pytest_sciscore.artifacts import limits
from pytest_sciscore.artifacts.errors import Unreadable, blaming, quote
from pytest_sciscore.artifacts.text import to_text

_TOO_DEEP = f"is nested deeper than the limit of {limits.NESTING} levels"
_TOO_LONG = f"holds an integer longer than the limit of {limits.INTEGER_DIGITS} digits"

# Escaped backslashes and whole pairs are matched only to step over them.
_SURROGATE = re.compile(r"\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w|(\\ud[89a-f][0-9a-f]{2})", re.I)
_WHOLE_FLOAT = re.compile(r"(-?[0-9]{16,20})\.0+")
_JSON_HINTS = {  # by the text at which the parser stopped
    r"'": "JSON needs double quotes: write the file with json.dump, not str or print",
    r"True|False|None|np\.|array\(": "this is Python, not JSON: write the file with json.dump",
    r"(?i)-?(nan|inf)|NA\b": "write NaN, Infinity, -Infinity or null",
    r"//|/\*|#": "JSON has no comments",
    r"```": "remove the Markdown fence",
    r"[\u201c\u201d]": "use straight quotes",
    r"\s*\Z": "the file is cut short. Did the program fail while writing it?",
}

_KEY_PART = r"""(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')"""
# tomllib takes quadratic time over a long dotted key, so one is refused before parsing.
_DEEP_KEY = rf"(?m)(?:^|[\[{{,])[ \t]*+(?:{_KEY_PART}[ \t]*+\.[ \t]*+){{{limits.NESTING + 1}}}"
# What "out\table.csv" becomes: valid TOML, but never what was meant.
_MANGLED_PATH = re.compile(r"[\w:/-]++(?:[\t\n\r\f\b][\w-]++)+\.[A-Za-z]\w{1,7}")
_BACKSLASH_HINT = 'in double quotes a backslash starts an escape. Write paths as "out/table.csv"'


def parse_json(data: bytes, name: str) -> Any:
    """JSON, with the NaN and Infinity that Python writes."""
    with blaming(name):
        return load_json(data)


def parse_toml(data: bytes, name: str) -> dict[str, Any]:
    with blaming(name):
        return _load_toml(data)


def load_json(data: bytes) -> Any:
    limits.check_size(len(data), limits.TEXT_BYTES)
    text = to_text(data)
    if not text.strip():
        raise Unreadable("is empty")
    if "\\u" in text:  # half a surrogate pair would crash whoever encodes the string later
        text = _SURROGATE.sub(lambda match: r"\ufffd" if match[1] else match[0], text)
    try:
        value = json.loads(
            text, object_pairs_hook=_unique_keys, parse_int=_integer, parse_float=_real
        )
    except RecursionError:
        raise Unreadable(_TOO_DEEP) from None
    except json.JSONDecodeError as error:
        raise Unreadable(_explain_json(error)) from None
    if text.count("[") + text.count("{") > limits.NESTING:
        _check_nesting(value)
    return value


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise Unreadable(
            f"the key {quote(key)} is repeated in one object, so its value is ambiguous. Keep one"
        )
    return mapping


def _integer(digits: str) -> int:
    if len(digits.lstrip("-")) > limits.INTEGER_DIGITS:
        raise Unreadable(_TOO_LONG)
    return int(digits)


def _real(digits: str) -> float:
    """A float, unless that would round a 64-bit id such as 9007199254740993.0."""
    value = float(digits)
    if abs(value) >= 2**53 and (whole := _WHOLE_FLOAT.fullmatch(digits)):
        return value if value == int(whole[1]) else int(whole[1])
    return value


def _explain_json(error: json.JSONDecodeError) -> str:
    rest = error.doc[error.pos :]
    hints = [hint for start, hint in _JSON_HINTS.items() if re.match(start, rest)]
    if re.match(r",\s*[\]}]", error.doc[len(error.doc[: error.pos].rstrip().removesuffix(",")) :]):
        hints.append("remove the comma after the last item")
    if error.msg == "Extra data":
        hints.append("the file must hold one value and nothing else")
    found = f" at {quote(rest[:30].splitlines()[0])}" if rest.strip() else ""
    cause = error.msg.removesuffix(" at").removesuffix(" starting")
    where = f"line {error.lineno}, column {error.colno}"
    return "; ".join([f"is not valid JSON: {where}: {cause}{found}", *hints[:1]])


def _check_nesting(value: Any) -> None:
    level = [value]
    for _ in range(limits.NESTING + 1):
        containers = [item for item in level if isinstance(item, dict | list)]
        if not containers:
            return
        level = [child for item in containers for child in _children(item)]
    raise Unreadable(_TOO_DEEP)


def _children(container: dict[str, Any] | list[Any]) -> Any:
    return container.values() if isinstance(container, dict) else container


def _scalars(value: Any) -> Iterator[Any]:
    if isinstance(value, dict | list):
        for child in _children(value):
            yield from _scalars(child)
    else:
        yield value


def _load_toml(data: bytes) -> dict[str, Any]:
    limits.check_size(len(data), limits.TOML_BYTES)
    text = to_text(data)
    if re.search(_DEEP_KEY, text):
        raise Unreadable(_TOO_DEEP)
    try:
        document = tomllib.loads(text)
    except RecursionError:
        raise Unreadable(_TOO_DEEP) from None
    except tomllib.TOMLDecodeError as error:
        raise Unreadable(_explain_toml(str(error), text)) from None
    except ValueError:  # Python's own limit on int()
        raise Unreadable(_TOO_LONG) from None
    _check_nesting(document)
    for value in _scalars(document):
        if isinstance(value, int) and abs(value) >= 10**limits.INTEGER_DIGITS:
            raise Unreadable(_TOO_LONG)
        if isinstance(value, str) and _is_mangled_path(value, text):
            raise Unreadable(f"{quote(value)} holds a control character: {_BACKSLASH_HINT}")
    return document


def _is_mangled_path(value: str, text: str) -> bool:
    return bool(_MANGLED_PATH.fullmatch(value)) and json.dumps(value, ensure_ascii=False) in text


def _explain_toml(cause: str, text: str) -> str:
    message = f"is not valid TOML: {cause}"
    where = re.search(r"at line (\d+), column \d+\)$", cause)
    line = text.split("\n")[int(where[1]) - 1] if where else text.rstrip().rpartition("\n")[2]
    if line.strip():
        message += f" in {quote(line.strip())}"
    if "\\" in line and re.search("Unescaped|hex value|Unicode scalar|Illegal character", cause):
        return f"{message}; {_BACKSLASH_HINT}"
    if re.search("[\u2018\u2019\u201c\u201d\xa0]", line):
        return f"{message}; use straight quotes and ordinary spaces"
    return message
