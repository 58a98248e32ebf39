"""The part of Caffe's protobuf format that voxproof uses. A test holds it to real Caffe's descriptor.

Each field is `number name type`, with `[]` for a repeated field, `[packed]` for a packed one and `=` before a default.
"""

import re
from pathlib import Path
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format

from voxproof.errors import VoxproofError, errors_about

_ENGINE = "DEFAULT CAFFE CUDNN"
# Values are numbered from 0, except where a number is given.
_ENUMS = {
    "Phase": "TRAIN TEST",
    "FillerParameter.VarianceNorm": "FAN_IN FAN_OUT AVERAGE",
    "SolverParameter.SnapshotFormat": "HDF5 BINARYPROTO",
    "SolverParameter.SolverMode": "CPU GPU",
    "LossParameter.NormalizationMode": "FULL VALID BATCH_SIZE NONE",
    "ConvolutionParameter.Engine": _ENGINE,
    "PoolingParameter.Engine": _ENGINE,
    "ReLUParameter.Engine": _ENGINE,
    "SigmoidParameter.Engine": _ENGINE,
    "SoftmaxParameter.Engine": _ENGINE,
    "TanHParameter.Engine": _ENGINE,
    "PoolingParameter.PoolMethod": "MAX AVE STOCHASTIC",
    "EltwiseParameter.EltwiseOp": "PROD SUM MAX",
    "ReductionParameter.ReductionOp": "SUM:1 ASUM:2 SUMSQ:3 MEAN:4",
}
_EXP_OR_LOG = "1 base float=-1; 2 scale float=1; 3 shift float=0"
_MESSAGES = {
    "BlobShape": "1 dim int64[packed]",
    "BlobProto": """1 num int32; 2 channels int32; 3 height int32; 4 width int32; 5 data float[packed];
        7 shape BlobShape; 8 double_data double[packed];
        10 raw_data_type int32; 12 raw_data bytes""",  # The last two are NVCaffe's alone.
    "Datum": "1 channels int32; 2 height int32; 3 width int32; 4 data bytes; 5 label int32; 6 float_data float[]",
    "FillerParameter": """1 type string=constant; 2 value float; 3 min float; 4 max float=1; 5 mean float;
        6 std float=1; 7 sparse int32=-1; 8 variance_norm VarianceNorm=FAN_IN""",
    "NetParameter": "1 name string; 5 force_backward bool; 6 state NetState; 100 layer LayerParameter[]",
    "SolverParameter": """3 test_iter int32[]; 4 test_interval int32; 5 base_lr float; 6 display int32;
        7 max_iter int32; 8 lr_policy string; 9 gamma float; 10 power float; 11 momentum float; 12 weight_decay float;
        13 stepsize int32; 14 snapshot int32; 15 snapshot_prefix string; 17 solver_mode SolverMode=GPU;
        18 device_id int32; 20 random_seed int64=-1; 24 net string; 25 net_param NetParameter;
        28 snapshot_after_train bool=true; 29 regularization_type string=L2; 31 delta float=1e-8;
        32 test_initialization bool=true; 33 average_loss int32=1; 34 stepvalue int32[]; 35 clip_gradients float=-1;
        36 iter_size int32=1; 37 snapshot_format SnapshotFormat=BINARYPROTO; 38 rms_decay float=0.99;
        39 momentum2 float=0.999; 40 type string=SGD""",
    "NetState": "1 phase Phase=TEST; 2 level int32; 3 stage string[]",
    "NetStateRule": "1 phase Phase; 2 min_level int32; 3 max_level int32; 4 stage string[]; 5 not_stage string[]",
    "ParamSpec": "1 name string; 3 lr_mult float=1; 4 decay_mult float=1",
    "LayerParameter": """1 name string; 2 type string; 3 bottom string[]; 4 top string[]; 5 loss_weight float[];
        6 param ParamSpec[]; 7 blobs BlobProto[]; 8 include NetStateRule[]; 9 exclude NetStateRule[];
        11 propagate_down bool[]; 101 loss_param LossParameter; 102 accuracy_param AccuracyParameter;
        104 concat_param ConcatParameter; 106 convolution_param ConvolutionParameter;
        108 dropout_param DropoutParameter; 109 dummy_data_param DummyDataParameter;
        110 eltwise_param EltwiseParameter; 111 exp_param ExpParameter;
        117 inner_product_param InnerProductParameter; 121 pooling_param PoolingParameter;
        122 power_param PowerParameter; 123 relu_param ReLUParameter; 125 softmax_param SoftmaxParameter;
        126 slice_param SliceParameter; 130 python_param PythonParameter; 133 reshape_param ReshapeParameter;
        134 log_param LogParameter; 135 flatten_param FlattenParameter; 136 reduction_param ReductionParameter;
        138 tile_param TileParameter; 139 batch_norm_param BatchNormParameter; 141 bias_param BiasParameter;
        142 scale_param ScaleParameter; 143 input_param InputParameter; 124 sigmoid_param SigmoidParameter;
        127 tanh_param TanHParameter""",
    "AccuracyParameter": "1 top_k uint32=1; 2 axis int32=1; 3 ignore_label int32",
    "BatchNormParameter": "1 use_global_stats bool; 2 moving_average_fraction float=0.999; 3 eps float=1e-5",
    "BiasParameter": "1 axis int32=1; 2 num_axes int32=1; 3 filler FillerParameter",
    "ConcatParameter": "1 concat_dim uint32=1; 2 axis int32=1",
    "ConvolutionParameter": """1 num_output uint32; 2 bias_term bool=true; 3 pad uint32[]; 4 kernel_size uint32[];
        5 group uint32=1; 6 stride uint32[]; 7 weight_filler FillerParameter; 8 bias_filler FillerParameter;
        9 pad_h uint32; 10 pad_w uint32; 11 kernel_h uint32; 12 kernel_w uint32; 13 stride_h uint32;
        14 stride_w uint32; 15 engine Engine=DEFAULT; 17 force_nd_im2col bool; 18 dilation uint32[]""",
    "DropoutParameter": "1 dropout_ratio float=0.5",
    "DummyDataParameter": "1 data_filler FillerParameter[]; 6 shape BlobShape[]",
    "EltwiseParameter": "1 operation EltwiseOp=SUM; 2 coeff float[]; 3 stable_prod_grad bool=true",
    "ExpParameter": _EXP_OR_LOG,
    "FlattenParameter": "1 axis int32=1; 2 end_axis int32=-1",
    "InnerProductParameter": """1 num_output uint32; 2 bias_term bool=true; 3 weight_filler FillerParameter;
        4 bias_filler FillerParameter; 5 axis int32=1; 6 transpose bool""",
    "InputParameter": "1 shape BlobShape[]",
    "LogParameter": _EXP_OR_LOG,
    "LossParameter": "1 ignore_label int32; 2 normalize bool; 3 normalization NormalizationMode=VALID",
    "PoolingParameter": """1 pool PoolMethod=MAX; 2 kernel_size uint32; 3 stride uint32=1; 4 pad uint32;
        5 kernel_h uint32; 6 kernel_w uint32; 7 stride_h uint32; 8 stride_w uint32; 9 pad_h uint32; 10 pad_w uint32;
        11 engine Engine=DEFAULT; 12 global_pooling bool""",
    "PowerParameter": "1 power float=1; 2 scale float=1; 3 shift float=0",
    "PythonParameter": "1 module string; 2 layer string; 3 param_str string",
    "ReductionParameter": "1 operation ReductionOp=SUM; 2 axis int32; 3 coeff float=1",
    "ReLUParameter": "1 negative_slope float; 2 engine Engine=DEFAULT",
    "ReshapeParameter": "1 shape BlobShape; 2 axis int32; 3 num_axes int32=-1",
    "ScaleParameter": """1 axis int32=1; 2 num_axes int32=1; 3 filler FillerParameter; 4 bias_term bool;
        5 bias_filler FillerParameter""",
    "SigmoidParameter": "1 engine Engine=DEFAULT",
    "SliceParameter": "1 slice_dim uint32=1; 2 slice_point uint32[]; 3 axis int32=1",
    "SoftmaxParameter": "1 engine Engine=DEFAULT; 2 axis int32=1",
    "TanHParameter": "1 engine Engine=DEFAULT",
    "TileParameter": "1 axis int32=1; 2 tiles int32",
}
_FIELD = re.compile(r"(\d+) (\w+) (\w+)(\[\w*\])?(?:=([^;]+))?")


def _describe() -> descriptor_pb2.FileDescriptorProto:
    file = descriptor_pb2.FileDescriptorProto(name="caffe.proto", package="caffe")
    messages = {name: file.message_type.add(name=name) for name in _MESSAGES}
    for path, values in _ENUMS.items():
        owner, _, name = path.rpartition(".")
        enum = (messages[owner] if owner else file).enum_type.add(name=name)
        for position, value in enumerate(values.split()):
            label, _, number = value.partition(":")
            enum.value.add(name=label, number=int(number or position))
    for owner, fields in _MESSAGES.items():
        for number, name, kind, repeated, default in _FIELD.findall(fields):
            field = messages[owner].field.add(name=name, number=int(number), default_value=default or None)
            field.label = field.LABEL_REPEATED if repeated else field.LABEL_OPTIONAL
            if repeated == "[packed]":
                field.options.packed = True
            if kind.islower():
                field.type = getattr(field, f"TYPE_{kind.upper()}")
            else:
                field.type = field.TYPE_MESSAGE if kind in _MESSAGES else field.TYPE_ENUM
                field.type_name = f".caffe.{owner}.{kind}" if f"{owner}.{kind}" in _ENUMS else f".caffe.{kind}"
    return file


def message_classes(serialized_file: bytes) -> dict[str, Any]:
    """The message classes of a serialized file descriptor, ours or real Caffe's, by name."""
    file = descriptor_pool.DescriptorPool().AddSerializedFile(serialized_file)
    return {name: message_factory.GetMessageClass(kind) for name, kind in file.message_types_by_name.items()}


MESSAGES = message_classes(_describe().SerializeToString())
# The classes are made at run time, so a type checker knows nothing of their fields.
Message = Any
NetParameter: Any = MESSAGES["NetParameter"]
SolverParameter: Any = MESSAGES["SolverParameter"]
LayerParameter: Any = MESSAGES["LayerParameter"]
Datum: Any = MESSAGES["Datum"]
PHASES = {"TRAIN": 0, "TEST": 1}


def parse(text: str, message_class: Any, origin: object, skip_unknown: bool = False) -> Message:
    """Parse prototxt. A syntax error or a field outside the schema is an error that names `origin` and the field."""
    try:
        return text_format.Parse(text, message_class(), allow_unknown_field=skip_unknown)
    except text_format.ParseError as error:
        raise VoxproofError(f"{origin}: {' '.join(str(error).split())}") from None


def read_prototxt(path: Path, message_class: Any, skip_unknown: bool = False) -> Message:
    """With `skip_unknown`, fields that only a full Caffe has are left out."""
    with errors_about(path):
        text = path.read_text(encoding="utf-8-sig", errors="replace")
    return parse(text, message_class, path, skip_unknown)


def to_text(message: Message) -> str:
    return text_format.MessageToString(message, as_utf8=False)
