"""HLO text that JAX does not emit."""

# Valid for XLA's parser, though not for running.
ODDITIES = r"""HloModule odd, entry_computation_layout={(f32[2,3]{1,0})->f32[2,3]{1,0}}

FileNames
1 "a {file}.py"

FunctionNames
1 "f"

FileLocations
1 {file_name_id=1 function_name_id=1 line=1 end_line=1 column=1 end_column=2}

StackFrames
1 {file_location_id=1 parent_frame_id=1}

// A comment.
%sum (a: f32[], b: f32[]) -> f32[] {
  %a = f32[] parameter(0)
  %b = f32[] parameter(1)
  ROOT %total = f32[] add(f32[] %a, f32[] %b)
}

same { only = f32[2,3] parameter(0) }

other {
  ROOT negated.in = f32[2,3] parameter(0)
}

elsewhere {
  far = f32[2,3] parameter(0)
}, execution_thread="host"

ENTRY main {
  x = f32[2,3]{1,0} parameter(0), sharding={devices=[2,1]<=[2]},
    metadata={op_name="a}\"b" stack_frame_id=1}
  columns = f32[2,3]{0,1} constant({ { 1, 2, 3 }, { 4, 5, 6.5 } })
  zero = f32[] constant(-0.0)
  extremes = f32[4] constant({nan, -inf, 3.40282347e+38, 1e-45})
  payload = f32[] constant(nan(0x1))
  complexes = c64[2] constant({(1, 2), (3, -inf)})
  pair = (f32[], s32[2]) constant((1, {2, 3}))
  empty = f32[2,0] constant({ {}, {} })
  halves = f16[2] constant({65504, 0.1})
  nibbles = s4[2] constant({1, -2})
  wide = u64[2] constant({18446744073709551615, 0})
  shorts = s16[2] constant({-5, 300})
  yes = pred[] constant(true)
  tiled = f32[2,3]{1,0:T(8,128)S(1)} copy(x), sharding={replicated}
  ROOT less = f32[2,3] subtract(x, columns), frontend_attributes={a="1",b="{"}
  order = pred[2,3] compare(x, columns), direction=LT, type=TOTALORDER
  padded = f32[4,4] pad(x, zero), padding=1_1x-1_0_1, control-predecessors={less, order}
  cut = f32[1,2] slice(x), slice={[0:1], [0:3:2]}
  product = f32[2,2] dot(x, x), lhs_contracting_dims={1}, rhs_contracting_dims={1},
    operand_precision={highest,default}
  rows = f32[2] reduce(x, zero), dimensions={1}, to_apply=%sum
  size = s32[] constant(2)
  bounded = f32[2,<=3] set-dimension-size(x, size), dimensions={1}
  count = s32[3] iota(), iota_dimension=0
  either = f32[2,3] conditional(yes, x, x), true_computation=same, false_computation=other
  gathered = f32[2,3] all-reduce(x), channel_id=1, replica_groups=[1,2]<=[2], to_apply=sum
  foreign = f32[2] custom-call(x), custom_call_target="f", called_computations={sum, elsewhere},
    backend_config={"a":{"b":["}", 1]}}
  given = f32[2] custom-call(x), custom_call_target="h", literal=s32[2]{0} {1, 2}
  noisy = () custom-call(), custom_call_target="g\n", custom_call_has_side_effect=true
  start = ((f32[2,3]), f32[2,3], s32[]) negate-start(x)
  done = f32[2,3] negate-done(start)
  tok = token[] after-all()
}
"""

# Many rules match in it.
REWRITABLE = """HloModule busy
sum {
  a = f32[] parameter(0)
  b = f32[] parameter(1)
  ROOT c = f32[] add(a, b)
}
ENTRY main {
  x = f32[2,3] parameter(0)
  i = s32[] constant(4)
  zero = f32[] constant(0)
  two = f32[] constant(2)
  twos = f32[2,3] broadcast(two), dimensions={}
  table = f32[2,3] constant({ {1, 2, 3}, {4, 5, 6} })
  half = f32[2,3] divide(x, twos)
  less = f32[2,3] subtract(half, table)
  more = f32[2,3] add(less, twos)
  square = f32[2,3] multiply(twos, twos)
  turned = f32[3,2] transpose(more), dimensions={1,0}
  back = f32[2,3] transpose(turned), dimensions={1,0}
  both = f32[4,3] concatenate(back, square), dimensions={0}
  cut = f32[2,3] dynamic-slice(both, i, i), dynamic_slice_sizes={2,3}
  padded = f32[4,3] pad(table, zero), padding=1_1x0_0
  corner = f32[1,2] slice(padded), slice={[1:2], [0:3:2]}
  wide = f32[1,2,2] broadcast(corner), dimensions={0,1}
  flat = f32[4] reshape(wide)
  product = f32[2,2] dot(x, cut), lhs_contracting_dims={1}, rhs_contracting_dims={1}
  flipped = f32[2,2] transpose(product), dimensions={1,0}
  rows = f32[2] reduce(flipped, zero), dimensions={1}, to_apply=sum
  total = f32[] reduce(rows, zero), dimensions={0}, to_apply=sum
  whole = s32[] convert(total)
  quarter = s32[] divide(whole, i)
  pair = (s32[], f32[4]) tuple(quarter, flat)
  first = s32[] get-tuple-element(pair), index=0
  ROOT all = (s32[], f32[4]) tuple(first, flat)
}
"""


def entry(*lines, header="", before=""):
    """A module whose entry computation has these instructions."""
    body = "".join(f"  {line}\n" for line in lines)
    return f"HloModule m{header}\n\n{before}ENTRY main {{\n{body}}}\n"


def computation(name, *lines, suffix=""):
    return f"{name} {{\n" + "".join(f"  {line}\n" for line in lines) + f"}}{suffix}\n\n"


def reducer(name, opcode="add", element="f32"):
    parameters = (f"{name}.{n} = {element}[] parameter({n})" for n in (0, 1))
    return computation(
        name, *parameters, f"ROOT {name}.2 = {element}[] {opcode}({name}.0, {name}.1)"
    )
