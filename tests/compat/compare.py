"""Whether an output keeps all that an earlier release's had. Each check yields what was lost."""

from collections import defaultdict

# Only the type lasts of words for people, the release's number and counts of what may be added.
FREE = {("string", name) for name in ("caveat", "cure", "detail", "evidence", "kept", "meaning",
                                      "message", "msg", "peers", "policy", "threshold", "title",
                                      "usual", "version")}
FREE |= {("integer", name) for name in ("findings", "tasks_with_findings", "warnings")}
TYPES = {dict: "object", list: "array", str: "string", int: "integer", float: "number",
         bool: "boolean", type(None): "null"}


def walk(value, path):
    yield path, TYPES[type(value)]
    if isinstance(value, dict):
        for name, member in value.items():
            yield from walk(member, f"{path}.{name}")
    elif isinstance(value, list):
        for item in value:
            yield from walk(item, f"{path}[]")


def shape(documents):
    """The types that are found at each path, as in {".tasks[].sent": "integer"}."""
    found = defaultdict(set)
    for document in documents:
        for path, kind in walk(document, f"<{document['event']}>" if "seq" in document else ""):
            found[path or "."].add(kind)
    return {path: "|".join(sorted(kinds)) for path, kinds in found.items()}


def values(value, name=None):
    """A copy in which what is free is blank."""
    if isinstance(value, dict):
        return {name: values(member, name) for name, member in value.items()}
    if isinstance(value, list):
        return list(map(values, value))
    return type(value)() if (TYPES[type(value)], name) in FREE else value


def lost_types(old, new):
    """Of two shapes."""
    for path, kinds in old.items():
        if new.get(path) != kinds:
            yield f"{path} was {kinds}, and is {new.get(path, 'gone')}"


def lost_values(old, new, path=""):
    """Of two results of values(). An object may gain members, and an array items anywhere."""
    if type(old) is not type(new):
        yield f"{path} was {TYPES[type(old)]}, and is {TYPES[type(new)]}"
    elif isinstance(old, dict):
        for name, member in old.items():
            if name not in new:
                yield f"{path}.{name} is gone"
            else:
                yield from lost_values(member, new[name], f"{path}.{name}")
    elif isinstance(old, list):
        yield from lost_items(old, new, path)
    elif old != new:
        yield f"{path} was {old!r}, and is {new!r}"


def lost_items(old, new, path):
    rest = iter(new)
    for index, item in enumerate(old):
        if all(any(lost_values(item, other)) for other in rest):
            yield f"{path}[{index}] is gone, or has changed"
            if index < len(new):
                yield from lost_values(item, new[index], f"{path}[{index}]")
            return
