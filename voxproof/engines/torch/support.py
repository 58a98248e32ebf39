"""Refuses, by name, whatever the engine would not honour."""

from collections.abc import Collection

from voxproof.engines.torch.layers import LAYER_TYPES
from voxproof.engines.torch.parameters import FILLERS
from voxproof.engines.torch.program import blaming
from voxproof.engines.torch.updates import POLICIES, RULES
from voxproof.nets.portable import plain
from voxproof.nets.schema import Message
from voxproof.settings import require

_NET = "name layer state"
_LAYER = "name type bottom top loss_weight param propagate_down include exclude"
_PARAM_SPEC = "name lr_mult decay_mult"
_SOLVER = (
    "type base_lr lr_policy gamma power stepsize stepvalue momentum momentum2 rms_decay delta weight_decay "
    "regularization_type clip_gradients iter_size"
)
_TRAINING_LOOP = "net display average_loss max_iter solver_mode device_id random_seed"
_TRAINING_LOOP_PREFIXES = ("test_", "snapshot")


def check(net_param: Message, solver_param: Message | None) -> None:
    """Raise a VoxproofError for the first layer type, field or choice that the torch engine does not implement."""
    _only(net_param, _NET.split(), "the net's ")
    for layer in plain(net_param).layer:
        with blaming(layer):
            _check_layer(layer)
    if solver_param is not None:
        _check_solver(solver_param)


def _only(message: Message, honoured: Collection[str], owner: str) -> None:
    """A field that is set to its default changes nothing, so it passes."""
    for field, value in message.ListFields():
        harmless = field.name in honoured or value == field.default_value
        require(harmless, f"the torch engine does not support {owner}{field.name}")


def _one_of(choice: str, choices: Collection[str], what: str) -> None:
    require(choice in choices, f"the torch engine does not support {what} {choice!r}; it has {', '.join(choices)}")


def _check_layer(layer: Message) -> None:
    require(layer.type in LAYER_TYPES, f"the torch engine does not support the layer type {layer.type!r}")
    kind = LAYER_TYPES[layer.type]
    _only(layer, [*_LAYER.split(), *kind.fields], f"a {layer.type} layer's ")
    for name, fields in kind.fields.items():
        _only(getattr(layer, name), fields.split(), f"{name}.")
        for field, filler in getattr(layer, name).ListFields():
            if field.name in ("filler", "weight_filler", "bias_filler"):
                _one_of(filler.type, FILLERS, "the filler")
                require(filler.sparse == -1 or filler.type == "gaussian", "only the gaussian filler can be sparse")
    for spec in layer.param:
        _only(spec, _PARAM_SPEC.split(), "param.")
    bottoms, tops = len(layer.bottom), len(layer.top)
    require(bottoms in kind.bottoms, f"the torch engine does not support {layer.type} with {bottoms} bottoms")
    require(tops in kind.tops, f"the torch engine does not support {layer.type} with {tops} tops")
    require(len(layer.loss_weight) in (0, tops), "needs one loss_weight for each top, or none")
    require(len(layer.propagate_down) in (0, bottoms), "needs one propagate_down for each bottom, or none")


def _check_solver(solver: Message) -> None:
    for_the_loop = [field.name for field in solver.DESCRIPTOR.fields if field.name.startswith(_TRAINING_LOOP_PREFIXES)]
    _only(solver, [*_SOLVER.split(), *_TRAINING_LOOP.split(), *for_the_loop], "the solver's ")
    _one_of(solver.type, RULES, "the solver type")
    _one_of(solver.lr_policy, POLICIES, "the lr_policy")
    _one_of(solver.regularization_type, ("L1", "L2"), "the regularization_type")
    require(solver.iter_size > 0, "the solver's iter_size must be positive")
    require(solver.lr_policy != "step" or solver.stepsize > 0, 'lr_policy "step" needs a positive stepsize')
    require(solver.lr_policy != "poly" or solver.max_iter > 0, 'lr_policy "poly" needs a positive max_iter')
    require(solver.lr_policy != "inv" or solver.gamma >= 0, 'lr_policy "inv" needs a gamma of at least 0')
    require(solver.type not in ("AdaGrad", "RMSProp") or not solver.momentum, f"{solver.type} takes no momentum")
    require(solver.type != "Adam" or max(solver.momentum, solver.momentum2) < 1, "Adam needs both momenta below 1")
