"""Amounts of data, as people read them."""


def size(count: int) -> str:
    return f"{count / 1e6:,.1f} MB" if count >= 100_000 else f"{-(-count // 1000)} kB"
