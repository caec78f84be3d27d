"""The ground truth of one category, by split."""

from collections import Counter
from dataclasses import dataclass, field
from hashlib import sha256
from operator import itemgetter

import msgspec

from traceloupe.coding.taxonomy import Category, get_category_label
from traceloupe.judges.splits import SPLIT_FRACTIONS, SPLITS, Split
from traceloupe.project.project import Project
from traceloupe.review.labels import LABELS, SamplingMethod


@dataclass
class SplitLabels:
    """The labelled conversations of one split."""

    present: dict[str, bool] = field(default_factory=dict)
    """By conversation id, whether it shows the failure."""
    unknown_ids: list[str] = field(default_factory=list)
    """Labels that are failed but not fully coded, disputed, or older than the conversation's text."""
    fingerprint: str = ""
    """A hash of these labels and of their conversations' text."""

    @property
    def positives(self) -> int:
        return sum(self.present.values())

    @property
    def negatives(self) -> int:
        return len(self.present) - self.positives


@dataclass
class GroundTruth:
    splits: dict[Split, SplitLabels] = field(
        default_factory=lambda: {split: SplitLabels() for split in SPLIT_FRACTIONS}
    )
    without_text_count: int = 0
    duplicate_count: int = 0
    """Duplicates count once: they would narrow the intervals without adding evidence."""
    judge_picked_count: int = 0
    """Judge-picked labels that are excluded because their text or thread belongs to the test split."""
    sampling_counts: Counter[SamplingMethod] = field(default_factory=Counter)
    """The number of usable labels per sampling method."""

    def __getitem__(self, split: Split) -> SplitLabels:
        return self.splits[split]


def build_ground_truth(project: Project, category: Category) -> GroundTruth:
    """Return the ground truth of `category`. Call `assign_splits` first, so that new labels are counted."""
    truth, rows, splits = GroundTruth(), project.conversations.all_rows, dict(project[SPLITS].items())
    seen: set[tuple[str, bool]] = set()
    for conversation_id, label in sorted(project[LABELS].items(), key=itemgetter(0)):
        row = rows.get(conversation_id)
        if row is None or not (label.verdict or (label.disputed and conversation_id in splits)):
            continue
        if not row.has_text:
            truth.without_text_count += 1
            continue
        split = splits[conversation_id].split if conversation_id in splits else None
        if split is None or (split == "test" and label.picked_by == "judge"):
            truth.judge_picked_count += label.picked_by == "judge"
            continue
        present = get_category_label(label, category) if label.digest in ("", row.digest) else None
        if present is None:
            truth[split].unknown_ids.append(conversation_id)
        elif (row.digest or conversation_id, present) in seen:
            truth.duplicate_count += 1
        else:
            seen.add((row.digest or conversation_id, present))
            truth[split].present[conversation_id] = present
            truth.sampling_counts[label.picked_by] += 1
    for split_labels in truth.splits.values():
        entries = [
            (conversation_id, rows[conversation_id].digest, present)
            for conversation_id, present in split_labels.present.items()
        ]
        split_labels.fingerprint = sha256(msgspec.json.encode([entries, split_labels.unknown_ids])).hexdigest()[:16]
    return truth
