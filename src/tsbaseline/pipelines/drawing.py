"""A pipeline's graph as text or as a Mermaid flowchart."""

from tsbaseline.pipelines.compiled import Compiled

_SHAPES = {"source": '(["{}"])', "step": '["{}"]', "sink": '[["{}"]]'}


def as_text(pipeline: Compiled) -> str:
    """Each node after those that feed it, with where its rows go and their columns."""
    lines = [pipeline.name]
    for name, node in pipeline.nodes.items():
        takers = " | ".join(taker for giver, taker in pipeline.edges if giver == name)
        lines.append(f"  {name} ({node.type})" + (f" -> {takers}" if takers else ""))
        if node.output:
            columns = (
                f"{column if column.isidentifier() else repr(column)} {word}" for column, word in node.output.items()
            )
            lines.append(f"      {', '.join(columns)}")
    return "\n".join(lines)


def as_mermaid(pipeline: Compiled) -> str:
    # Numbered, since a name such as `end` is a word of Mermaid's.
    ids = {name: f"n{number}" for number, name in enumerate(pipeline.nodes)}
    lines = ["flowchart LR"]
    for name, node in pipeline.nodes.items():
        kind = "".join(letter if letter.isalnum() or letter == "_" else f"#{ord(letter)};" for letter in node.type)
        lines.append(f"    {ids[name]}{_SHAPES[node.role].format(f'{name}<br/>{kind}')}")
    lines += [f"    {ids[giver]} --> {ids[taker]}" for giver, taker in pipeline.edges]
    return "\n".join(lines)
