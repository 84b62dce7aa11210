dialect: hlo
description: The default rewrites, and those that round otherwise.
include: [default]
allow: [rounding]
