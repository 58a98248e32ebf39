import subprocess

import pytest

from voxproof.errors import VoxproofError
from voxproof.nets import schema

_DESCRIPTOR = "import sys, caffe.proto.caffe_pb2 as p; sys.stdout.buffer.write(p.DESCRIPTOR.serialized_pb)"


def facts(field):
    kind = field.message_type or field.enum_type
    values = field.enum_type and {value.name: value.number for value in field.enum_type.values}
    # A repeated field's default is [], which tells it from a single one.
    return field.number, field.type, field.default_value, field.GetOptions().packed, kind and kind.full_name, values


def test_every_field_is_as_real_caffe_defines_it(caffe):
    done = subprocess.run([caffe.python, "-c", _DESCRIPTOR], env=caffe.environment(), capture_output=True, check=True)
    real = schema.message_classes(done.stdout)
    for name, message in schema.MESSAGES.items():
        assert message.DESCRIPTOR.fields, name
        # test_weights.py holds NVCaffe's raw fields to that Caffe's layout.
        for field in (field for field in message.DESCRIPTOR.fields if not field.name.startswith("raw_")):
            assert facts(field) == facts(real[name].DESCRIPTOR.fields_by_name[field.name]), field.full_name


@pytest.mark.parametrize(
    ("text", "cause"),
    [("layer { lrn_param { } }", "lrn_param"), ("layers { }", "layers"), ("layer {", "}"), ("name: 3", "string")],
)
def test_bad_prototxt_gets_one_line(text, cause):
    with pytest.raises(VoxproofError, match=rf"\Anet\.prototxt: [^\n]*{cause}[^\n]*\Z"):
        schema.parse(text, schema.NetParameter, "net.prototxt")


def test_any_name_survives_as_text():
    net = schema.NetParameter(name='a "b" \\ } é\n')
    assert schema.parse(schema.to_text(net), schema.NetParameter, "net") == net
