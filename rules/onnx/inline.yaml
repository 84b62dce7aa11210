dialect: onnx
description: Putting functions in the place of their calls, and dropping those that nothing calls.
include: [./inline.rules, ./parts/lifting.rules, ./parts/functions.rules]
