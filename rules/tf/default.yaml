description: Every rewrite that keeps every answer.
include: [prune, inline, fold, neutral, control, dedup, shapes, arithmetic, unify]
