"""Elements: which rows belong to which element, and the tags that they carry."""

import json
from hashlib import sha256

from tsbaseline.analyses.definitions import Definition


def fingerprint_of(definition: Definition) -> str:
    """Changes when the elements that the analysis may use do; "" when there are none."""
    settings = definition.settings
    if not settings.elements or not (definition.options.template or definition.options.children):
        return ""
    elements = {name: element.model_dump() for name, element in settings.elements.items()}
    return sha256(json.dumps(elements, sort_keys=True).encode()).hexdigest()
