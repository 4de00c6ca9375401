"""The Markdown table that the benchmarks print."""

from dataclasses import dataclass

HEADING = "| case | measured | beside | target | |\n|---|---|---|---|---|"


@dataclass(frozen=True)
class Row:
    case: str
    measured: str
    beside: str = ""
    target: str = ""
    met: bool | None = None

    def __str__(self) -> str:
        verdict = {True: "met", False: "MISSED", None: ""}[self.met]
        return f"| {self.case} | {self.measured} | {self.beside} | {self.target} | {verdict} |"


def us(value: float) -> str:
    return f"{value:,.1f} µs" if value < 100 else f"{value:,.0f} µs"
