"""The pass that puts the source's comments before the statements that they belong to."""

from collections.abc import Mapping, Sequence

from .syntax import Block, Commented, Item, Run, with_blocks, with_items


def with_comments(block: Block, comments: Mapping[str, Sequence[str]]) -> Block:
    """`comments` are by statement name. Only the first copy of a statement gets them."""
    waiting = dict(comments)

    def commented(item: Item) -> Item:
        if not isinstance(item, Run):
            return with_blocks(item, lambda inside: with_items(inside, commented))
        result: Item = item
        for comment in reversed(waiting.pop(item.name, ())):
            result = Commented(comment, (result,))
        return result

    return with_items(block, commented) if comments else block
