"""Spins in leaf, under middle and outer."""


def leaf(state: int) -> int:
    for step in range(100000):
        state = (state * 31 + step) & 0xFFFF
    return state


def middle(state: int) -> int:
    return leaf(state) + 1


def outer() -> None:
    state = 1
    for _ in range(100):
        state = middle(state)


outer()
