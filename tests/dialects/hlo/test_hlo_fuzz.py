"""A damaged module is refused, or else is read, rewritten and written to one that can be read."""

import random
import re

import pytest
from support import xla
from support.hlo_samples import ODDITIES, REWRITABLE

import regraft
from regraft.dialects.hlo.proto import schema
from regraft.errors import ModelError

RULES = regraft.load_rules("default", dialect="hlo")
TAGS = ("finite", "rounding", "reassociates")
NUMBERS = [0, 1, 2, 3, -1, 65, 2**31, 2**40, 2**62, 2**63 - 1, -(2**63)]
PIECES = [*'{}()[],=%"\\\n -_:x0é', "", "ROOT ", "/*", "...", "<=", "?", "pred", "f16", "token[]"]
TRIALS = 100


def damaged_text(rng, text):
    words = re.findall(r"[\w\-]+|.", text, re.DOTALL)
    for _ in range(rng.randint(1, 2)):
        at = rng.choice([at for at, word in enumerate(words) if not word.isspace()])
        if words[at].isdecimal():
            words[at] = str(rng.choice(NUMBERS))
        elif words[at][0].isalpha() and rng.random() < 0.8:
            words[at] = rng.choice([w for w in words if w[:1].isalpha()])
        else:
            words[at] = rng.choice(PIECES) or " "
    return "".join(words).encode()


def damaged_bytes(rng, data):
    damaged = bytearray(data)
    for _ in range(rng.randint(1, 3)):
        damaged[rng.randrange(len(data))] = rng.choice((0, 1, 2, rng.randrange(256)))
    return bytes(damaged[: rng.randrange(len(data))] if rng.random() < 0.1 else damaged)


def damaged_fields(rng, data):
    """Still protobuf, so that the damage gets past the parser."""
    module = schema.Module.FromString(data)
    instructions = [one for computation in module.computations for one in computation.instructions]
    message = rng.choice([module, *module.computations, *instructions])
    while fields := message.ListFields():
        field, value = rng.choice(fields)
        is_list = hasattr(value, "pop")
        if field.message_type and not hasattr(value, "keys") and rng.random() < 0.8:
            message = rng.choice(value) if is_list else value
            continue
        if field.name == "opcode":
            message.opcode = rng.choice(instructions).opcode
        elif field.type == field.TYPE_INT64 and is_list:
            value[rng.randrange(len(value))] = rng.choice([*NUMBERS, value[0] + 1])
        elif field.type in (field.TYPE_INT64, field.TYPE_ENUM) and not is_list:
            setattr(message, field.name, rng.choice(NUMBERS[:6]))
        else:
            message.ClearField(field.name)
        break
    return module.SerializeToString()


def survives(path, data):
    """Whether it was read."""
    path.write_bytes(data)
    try:
        model = regraft.load(path)
    except ModelError as error:
        place = r":\d+:\d+: " if path.suffix == ".hlo" else ": "
        assert re.match(re.escape(str(path)) + place, str(error))
        return False
    result = regraft.optimize(model, RULES, allow=TAGS)
    result.model.save(path)
    regraft.load(path)
    return True


@pytest.mark.parametrize("text", [ODDITIES, REWRITABLE], ids=["oddities", "rewritable"])
@pytest.mark.parametrize("damage", [damaged_text, damaged_bytes, damaged_fields])
def test_a_damaged_module_is_rewritten_or_refused(tmp_path, damage, text):
    path = xla.save(text, tmp_path / ("m.hlo" if damage is damaged_text else "m.hlo.pb"))
    whole = text if damage is damaged_text else path.read_bytes()
    outcomes = {survives(path, damage(random.Random(seed), whole)) for seed in range(TRIALS)}
    assert outcomes == {True, False}
