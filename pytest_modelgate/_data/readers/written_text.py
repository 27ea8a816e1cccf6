"""A column of a file without types, with each cell as it was written."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

from ..._spec.labels import Label
from ..column import Column


@dataclass(frozen=True, eq=False)
class WrittenText(Column):
    """Cells as text, which can also be read as the labels that they spell.

    ``as_label`` follows the file's settings: with decimal commas, "1,5" is a number.
    """

    as_label: Callable[[str], Label] = field(kw_only=True)

    def typed(self) -> Column:
        """Return each cell as the number or text that it spells, whatever the other cells hold.

        A baseline recognises a row by a hash of its truth in this form, which no other row can change.
        """
        return Column(self.coded.relabel(self.as_label), self.name, self.locator, self.from_text)
