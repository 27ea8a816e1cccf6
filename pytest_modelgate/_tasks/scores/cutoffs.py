"""Which cutoff decides a model's labels: a gate's, that of the predictions, or the model's."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import TypeAlias

from ..._common.errors import MissingInputError
from ..._common.text import number
from ..._data.reading import are_probabilities
from ..._estimates.estimates import CANDIDATE
from ..._estimates.setup import Setup
from ..._metrics.base import OperatingPoint, Options
from ..._spec.labels import Label
from ..._stats.decisions import Decision

Cutoff: TypeAlias = float | OperatingPoint  # a number, or a target such as a recall, which the data settles

NEEDS_CUTOFF = "there are scores but no predicted labels. Pass y_pred, or a cutoff."


class CutoffSetup(Setup):
    """Settles each model's cutoff. A subclass says what that does with the scores.

    A cutoff has three sources: a gate's is in the argument ``options``, that of the predictions is in
    ``source.schemas[side]``, and the model's is in ``self.options``.
    """

    @abstractmethod
    def _why_scores_do_not_decide(self, side: int, cutoff: Cutoff | None) -> str:
        """Return why one model's scores give no labels under this cutoff, or "" if they do."""

    @abstractmethod
    def _cut(self, side: int, cutoff: Cutoff, pos_label: Label) -> Decision:
        """Return the decision that applies this cutoff to one model's scores."""

    def has_logits(self, side: int) -> bool:
        own_setting = self.source.schemas[side].logits
        return bool(self.model.logits if own_setting is None else own_setting)

    def can_decide(self, options: Options) -> bool:
        return self.has_classes and not self._why_undecided(CANDIDATE, options)

    def decisions(self, options: Options) -> tuple[Decision, ...]:
        if why := self._why_undecided(CANDIDATE, options):
            raise MissingInputError(why)
        # Only the baseline, which is last, can be left out. So a decision's position is still its side.
        sides = [side for side in range(len(self.source.schemas)) if not self._why_undecided(side, options)]
        return tuple(self._decision(side, *self._cutoff(side, options)) for side in sides)

    @cached_property
    def _known_decisions(self) -> dict[tuple[int, Cutoff, Label], Decision]:
        """The decisions so far, since finding a cutoff from the data sorts all rows."""
        return {}

    def _decision(self, side: int, cutoff: Cutoff | None, pos_label: Label) -> Decision:
        labels = self.score_labels[side]
        if cutoff is None:
            # With no cutoff, y_pred decides or, if there is none, the highest score.
            return Decision() if self.source.schemas[side].has_pred else Decision(labels=labels)
        key = side, cutoff, pos_label
        if key not in self._known_decisions:
            self._known_decisions[key] = self._cut(side, cutoff, pos_label)
        return self._known_decisions[key]

    def _default_cutoff(self, side: int) -> Cutoff | None:
        """Return the cutoff that came with one model's predictions, or else that of the YAML file."""
        own_cutoff = self.source.schemas[side].cutoff
        return self.options.cutoff if own_cutoff is None else own_cutoff

    def _cutoff(self, side: int, options: Options) -> tuple[Cutoff | None, Label]:
        """Return the cutoff that decides one model's labels, or None, and the class that it applies to.

        A gate's own cutoff comes first. That of the predictions or the model is used only without ``y_pred``.
        """
        if options.cutoff is not None:
            return options.cutoff, options.pos_label
        schema, pos_label = self.source.schemas[side], self.options.pos_label

        # Where the candidate's cutoff is found from the data, the baseline finds its own for the same target.
        candidates_cutoff = self._cutoff_unless_y_pred(CANDIDATE)
        # A stored y_pred may itself have come from an earlier cutoff, so stored scores are cut anew.
        goes_by_scores = schema.score_width > 0 and (schema.is_stored or not schema.has_pred)
        if isinstance(candidates_cutoff, OperatingPoint) and goes_by_scores and schema.cutoff is None:
            return candidates_cutoff, pos_label
        return self._cutoff_unless_y_pred(side), pos_label

    def _cutoff_unless_y_pred(self, side: int) -> Cutoff | None:
        """Return one model's default cutoff, or None if it has a ``y_pred``, which decides instead."""
        return None if self.source.schemas[side].has_pred else self._default_cutoff(side)

    def _why_undecided(self, side: int, options: Options) -> str:
        """Return why a model gives no labels, or "" if it does."""
        schema = self.source.schemas[side]
        cutoff, _ = self._cutoff(side, options)
        if cutoff is None and schema.has_pred:
            return ""
        if not (schema.score_width or schema.has_pred):
            return "there is no y_pred. Pass it, or name its column under data."
        if not schema.score_width:
            return "a cutoff needs scores, and there are none. Pass y_score."
        if why := self._why_scores_do_not_decide(side, cutoff):
            return why
        if schema.is_stored and isinstance(cutoff, (int, float)):
            return self._why_scales_differ(cutoff)
        return ""

    def _why_scales_differ(self, cutoff: float) -> str:
        """Return why a cutoff that suits today's scores would make the stored baseline look broken, or "".

        The reason is worded for a message about the baseline, which is what "its" refers to.
        """
        if self._are_probabilities is None:
            return ""
        new_are_probabilities, old_are_probabilities = self._are_probabilities
        if new_are_probabilities and not old_are_probabilities:
            return "its scores are no probabilities and today's are, so one cutoff cannot serve both."
        # A cutoff between 0 and 1 still judges a baseline of probabilities fairly. Any other cutoff would put
        # all of its rows in one class.
        can_split_probabilities = 0 < cutoff < 1
        if old_are_probabilities and not new_are_probabilities and not can_split_probabilities:
            return "its scores are probabilities and today's are not, so one cutoff cannot serve both."
        return ""

    @cached_property
    def _are_probabilities(self) -> list[bool] | None:
        """Whether today's scores, and the baseline's, are probabilities. None if either has no scores.

        This goes by the first batch alone, as it is asked before the pass over the rows.
        """
        new, old = (output.y_score for output in self.source.head().outputs)
        if new is None or old is None:
            return None
        return [are_probabilities(scores, is_multilabel=self.is_multilabel) for scores in (new, old)]

    def remarks(self, options: Options, decisions: Sequence[Decision]) -> tuple[str, ...]:
        remarks = []
        # Say so if the user has set a cutoff, but something else decided the candidate's labels.
        default, of_model = self._default_cutoff(CANDIDATE), self.options.cutoff
        if decisions and options.cutoff is None and default is not None:
            if self.source.schemas[CANDIDATE].has_pred:
                remarks.append(f"by y_pred, not by the cutoff {_cutoff_text(default)}")
            elif of_model is not None and of_model != default:
                remarks.append(
                    f"by the cutoff {_cutoff_text(default)}, not by the model's {_cutoff_text(of_model)}"
                )
        for side, decision in enumerate(decisions):
            if decision.target:
                # Each run has found a cutoff of its own. Give their range, or one number if they agree.
                lowest = self._found_cutoff_text(side, min(decision.cutoffs))
                highest = self._found_cutoff_text(side, max(decision.cutoffs))
                found = lowest if lowest == highest else f"{lowest} to {highest}"
                whose = "the" if side == CANDIDATE else "the baseline's"
                remarks.append(f"{whose} cutoff for {decision.target} is {found}")
        return tuple(remarks)

    def _found_cutoff_text(self, side: int, cutoff: float) -> str:
        """Return a found cutoff as text. It is on the scale of ``Output.order_scores``.

        There, log odds stand in for the probabilities that are nearly 0 or 1, and lie outside 0 to 1.
        """
        is_saturated = self.has_logits(side) and not 0 <= cutoff <= 1
        return f"{number(cutoff)} in log odds" if is_saturated else number(cutoff)


def _cutoff_text(cutoff: Cutoff) -> str:
    return str(cutoff) if isinstance(cutoff, OperatingPoint) else format(cutoff, "g")
