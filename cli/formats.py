"""Numbers, money and time, as short as a narrow terminal needs them."""

from rich.table import Table


def short(number: float) -> str:
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if number >= size * 0.9995:
            return f"{number / size:.3g}{suffix}"
    return f"{number:.0f}" if number >= 10 or number == int(number) else f"{number:.1f}"


def money(dollars: float | None) -> str:
    if dollars is None:
        return "unknown"
    if dollars == 0 or dollars >= 1000:
        return f"${dollars:,.0f}"
    return f"${dollars:.2f}" if dollars >= 0.005 else "<$0.01"


def duration(seconds: float) -> str:
    if seconds < 99.5:
        return f"{seconds:.0f} s"
    if seconds < 99.5 * 60:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.1f} h" if seconds < 99 * 3600 else f"{short(seconds / 86400)} d"


def table(first: str, *numbers: str) -> Table:
    """A plain table: one column of names, then columns of numbers."""
    made = Table(box=None, pad_edge=False, header_style="bold")
    made.add_column(first, overflow="fold")
    for title in numbers:
        made.add_column(title, justify="right", no_wrap=True)
    return made
