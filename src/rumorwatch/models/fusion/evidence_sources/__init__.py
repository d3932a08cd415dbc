"""The registry of the sources of evidence that `fused` reads, beside a cascade's shape and timing.

To add one, write a module that defines an `EvidenceSource`, and list it here.
"""

from rumorwatch.models.fusion.evidence_sources import accounts, replies, root_text

EVIDENCE_SOURCES = [
    root_text.SOURCE,
    replies.SOURCE,
    accounts.SOURCE,
]
