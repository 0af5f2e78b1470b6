"""A pipeline's text while it is being designed: edited in place, and held to what saving would refuse."""

from collections.abc import Iterator, Sequence
from copy import deepcopy

from tsbaseline.errors import ConfigError
from tsbaseline.pipelines.design.edits import Edit, Rename, RenameSchema
from tsbaseline.pipelines.design.flow_edits import Flow
from tsbaseline.pipelines.design.survey import Fault, flow_of
from tsbaseline.project.editing.document import Document
from tsbaseline.project.editing.drafts import Draft, problems_in
from tsbaseline.project.editing.rewriting import Splice, spliced
from tsbaseline.project.editing.statements import Keys, comments, key_text, statements, value_text


def edited(document: Document, name: str, text: str, edits: Sequence[Edit]) -> Draft:
    path = ("pipelines", name)
    draft = Draft.given(document, path, text, None)
    for edit in edits:
        values, text = deepcopy(draft.values), draft.text
        edit.apply(values)
        # To the file's editor, a new name is a removal and an addition, which would lose the place and the comments.
        if isinstance(edit, Rename):
            text = spliced(text, _renaming(text, (*path, "nodes", edit.node), edit.to))
        elif isinstance(edit, RenameSchema):
            text = spliced(text, _renaming(text, (*path, "schema", edit.name), edit.to))
        text = spliced(text, _reflowing(text, path, flow_of(draft.values), flow_of(values)))
        draft = Draft.given(document, path, text, values)
    return draft


def _renaming(text: str, old: Keys, name: str) -> Iterator[Splice]:
    for each in (each for each in statements(text) if each.path[: len(old)] == old):
        path, line = (*old[:-1], name, *each.path[len(old) :]), text[each.start : each.end]
        start = each.end - len(line.lstrip())
        if not each.value:
            header = (line[: notes[0].start()] if (notes := comments(line)) else line).strip()
            yield start, start + len(header), header.replace(header.strip("[]"), key_text(path))
        elif len(each.table) < len(old):
            yield start, each.value[0], f"{key_text(path[len(each.table) :])} = "


def _reflowing(text: str, path: Keys, old: Flow, new: Flow) -> Iterator[Splice]:
    """A line of a list that is only reworded stays beside its comments."""
    span = next((each.value for each in statements(text) if each.path == (*path, "flow")), None)
    if span and isinstance(old, list) and isinstance(new, list) and len(old) == len(new) and old != new:
        at, end = span
        for before, after in zip(map(value_text, old), map(value_text, new), strict=True):
            if (start := text.find(before, at, end)) >= 0:
                yield start, (at := start + len(before)), after


def refusals(document: Document, draft: Draft) -> list[Fault]:
    """What may not be saved over HTTP, however sound the pipeline is."""
    try:
        draft.merged(document)
    except ConfigError as error:
        return [
            Fault(key[1], ".".join(key[2:]) or None, message)
            if key[:1] == ("nodes",) and key[1:]
            else Fault(None, ".".join(key) or None, message)
            for key, message in problems_in(error, document, draft.path)
        ]
    return []
