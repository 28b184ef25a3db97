"""A branch reads as the list of its turns does."""

from itertools import product, starmap

from greenbook.core.logbook.store import ChatInfo, Logbook
from greenbook.core.turn import Turn


def test_every_index_and_slice_of_a_forked_branch():
    with Logbook.in_memory() as book:
        chat = book.saved(ChatInfo())
        first = book.append(chat, Turn("a"))
        book.append(chat, Turn("left behind"))
        book.update(chat, head=first.id)
        for question in "bc":
            book.append(chat, Turn(question))
        branch, bounds = book.branch(chat), [None, *range(-4, 5)]
        assert [branch[index].question for index in range(-3, 3)] == list("abcabc")
        for part in starmap(slice, product(bounds, bounds, [None, -1, 2])):
            assert [turn.question for turn in branch[part]] == list("abc"[part])
