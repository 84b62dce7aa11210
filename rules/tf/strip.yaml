description: Removing asserts, checks, prints, dropout, gradient markers, devices and colocation.
include: [./strip.rules, ./control.rules, prune]
allow: [semantic]
