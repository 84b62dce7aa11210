dialect: hlo
description: Every rewrite that keeps every answer.
include: [prune, fold, neutral, shapes, arithmetic, dedup, unify]
