description: Every rewrite that keeps every answer.
include: [control, prune, inline, fold, neutral, dedup, shapes, arithmetic, unify]
