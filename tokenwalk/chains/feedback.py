"""A walk that is steered by its own counts of visits."""


class VisitFeedback:
    """How the visit frequencies act back on a running mean."""
