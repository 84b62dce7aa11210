description: Warnings of what should not be deployed. It rewrites nothing.
# A later phase, so that beside other packs it sees what they have left.
then:
  - include: [./lint.rules]
