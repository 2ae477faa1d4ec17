"""A model directory's `tree`, in binary or text."""

from kaldilat.formats.objects import ObjectReader
from kaldilat.formats.source import Source
from kaldilat.hmm.tree import NULL_NODE, ContextTree


def read_tree(source: Source) -> ContextTree:
    reader = ObjectReader(source)
    reader.expect_token("ContextDependency")
    context = reader.read_ints(2)
    # Early trees also give the number of pdf-classes, which the topology now does.
    if reader.read_choice("ToPdf", "ToLength") == "ToLength":
        _read_nodes(reader, ContextTree(*context))
        reader.expect_token("ToPdf")
    tree = ContextTree(*context)
    tree.set_root(_read_nodes(reader, tree))
    reader.expect_token("EndContextDependency")
    return tree


def _read_nodes(reader: ObjectReader, tree: ContextTree) -> int:
    """Returns the root. It keeps its own stack, since a tree may be deeper than Python's."""
    roots: list[int] = []
    # The questions whose children are being read. A table has None for its yes-values.
    stack: list[tuple[int, list[int] | None, int, list[int]]] = [(0, None, 1, roots)]
    while not roots:
        key, yes_values, num_children, children = stack[-1]
        if len(children) == num_children:
            stack.pop()
            reader.expect_token(")" if yes_values is None else "}")
            node = (
                tree.add_table(key, children)
                if yes_values is None
                else tree.add_split(key, yes_values, *children)
            )
            stack[-1][-1].append(node)
        elif (kind := reader.read_choice("CE", "SE", "TE", "NULL")) == "CE":
            children.append(tree.add_leaf(reader.read_int()))
        elif kind == "SE":
            stack.append((reader.read_int(), reader.read_int_list(), 2, []))
            reader.expect_token("{")
        elif kind == "TE":
            stack.append((reader.read_int(), None, reader.read_unsigned(), []))
            reader.expect_token("(")
        else:
            children.append(NULL_NODE)
    return roots[0]
