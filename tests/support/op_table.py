"""Sample calls of TensorFlow ops, against which kernels and shape rules are tested.

`TABLE` maps an op's name to a function that returns its samples. A `Sample` has:

    op       the op's name
    inputs   one item for each argument of the op: a NumPy array, or a list of arrays for an
             argument that is a list. Strings are `bytes` in arrays of objects.
    attrs    the attributes that the inputs do not imply, as a node holds them (`DType`,
             `ShapeAttr`, tuples). `T`, `N` and defaults are left out.
    unsure   why the kernel may give no answer although TensorFlow does; else empty.

Some samples are wrong on purpose, and TensorFlow raises on them. `sample.tensors` is the flat list
of inputs, `node_attrs(sample)` every attribute with types, counts and defaults filled in, and
`run_tensorflow(sample)` the outputs as tensors, or None if TensorFlow raises.
"""
