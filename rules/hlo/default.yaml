dialect: hlo
description: Every rewrite that keeps every answer.
include: [prune, fold, arithmetic, dedup, unify]
