"""Train every method on a simulated GPU, and print what a real one would refuse, as JSON.

Its tensors compute on the CPU, but carry another device's name. Registering that device changes
torch for good, so this runs as a program of its own: python second_device.py MODEL
"""

import json
import sys
import traceback

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

_setup_privateuseone_for_python_backend("simulated")
DEVICE = torch.device("simulated", 0)
aten = torch.ops.aten
INDEXING = (aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_)
faults = set()


def note(fault):
    ours = [frame for frame in traceback.extract_stack() if "course" in frame.filename.split("/")]
    faults.add(f"{fault} at {ours[-1].filename}:{ours[-1].lineno}" if ours else fault)


class OnDevice(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, values):
        layout = {"strides": values.stride(), "storage_offset": values.storage_offset()}
        tensor = cls._make_wrapper_subclass(
            cls, values.shape, dtype=values.dtype, device=DEVICE, **layout
        )
        tensor.on_cpu = values
        return tensor

    @classmethod
    def __torch_dispatch__(cls, operation, types, args=(), kwargs=None):
        return compute(operation, args, kwargs or {})

    def __deepcopy__(self, memo):
        copy = OnDevice(self.on_cpu.clone()).requires_grad_(self.requires_grad)
        copy._is_param = getattr(self, "_is_param", False)
        return copy

    def tolist(self):
        return self.on_cpu.tolist()


def mixes_devices(operation, args, tensors):
    """CUDA takes a CPU tensor only as a scalar, as an index, or as what is copied."""
    if operation is aten.copy_.default:
        return False
    if operation.overloadpacket in INDEXING and isinstance(args[0], OnDevice):
        tensors = [t for t in args[2:3] if isinstance(t, torch.Tensor) and t.numel() > 1]
    return any(t.ndim and not isinstance(t, OnDevice) for t in tensors)


def compute(operation, args, kwargs):
    tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
    comes_from_device = any(isinstance(tensor, OnDevice) for tensor in tensors)
    target = kwargs.get("device")
    goes_to_device = target.type == DEVICE.type if target else comes_from_device
    if not (comes_from_device or goes_to_device):
        return operation(*args, **kwargs)
    if comes_from_device and mixes_devices(operation, args, tensors):
        note(f"{operation} mixes devices")

    plain_args, plain_kwargs = tree_map_only(OnDevice, lambda t: t.on_cpu, (args, kwargs))
    result = operation(*plain_args, **plain_kwargs | ({"device": "cpu"} if target else {}))
    if operation._schema.is_mutable and isinstance(result, torch.Tensor):
        return kwargs.get("out", args[0])
    if not goes_to_device:
        return result
    if any(getattr(leaf, "dtype", None) == torch.float64 for leaf in tree_leaves(result)):
        note("float64, which a Mac's GPU lacks,")
    return tree_map_only(torch.Tensor, OnDevice, result)


class Simulation(TorchDispatchMode):
    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        return compute(operation, args, kwargs or {})


def tensor_by_way_of_the_cpu(values, device=None, make=torch.tensor, **options):
    """`torch.tensor` goes round the dispatcher."""
    made = make(values, **options)  # With no device, transformers may want it on "meta".
    return made.to(device) if device else made


def move(model):
    moved = {}  # Tied weights stay tied.
    for module in model.modules():
        for name, weight in module._parameters.items():
            if weight is not None and weight not in moved:
                moved[weight] = torch.nn.Parameter(OnDevice(weight.detach()), weight.requires_grad)
            module._parameters[name] = moved.get(weight)
        module._buffers.update(tree_map_only(torch.Tensor, OnDevice, dict(module._buffers)))


def main(model):
    from course.cli.bench.random_model import CoinToss
    from course.credit import METHODS
    from course.errors import CourseError
    from course.policies import LanguageCritic, hardware, load_language_policy
    from course.tasks import TextWorld
    from course.training import Learner, Settings, teaching_loop

    def on_device():
        policy = load_language_policy(model, max_tokens=4, briefed=False)
        move(policy.model)
        return policy

    def train(name):
        kind = METHODS[name]
        small = {
            "rollouts": 2,
            "critic_warmup": 0,
            "problems": 1,
            "updates": 1,
            "critic_updates": 1,
        }
        small |= {"judge": model, "teacher": on_device() if name == "distill" else None}
        options = {k: v for k, v in small.items() if k in kind.option_names()}
        for task in (CoinToss(steps=1), TextWorld(rooms=3, horizon=2)):
            policy, method = on_device(), kind(**options)
            with Simulation():
                try:
                    learner = Learner(task, policy, method, Settings(1, 1, 4))
                except CourseError:
                    continue
                return teaching_loop(learner)
        return None

    def split_over_two_devices():
        """As under device_map="auto", where the last layer is not where the first is."""
        policy, task = load_language_policy(model, max_tokens=4), CoinToss(steps=1)
        episodes, critic = policy.play(task, task.problems(1, 0), 2, 0), LanguageCritic(policy)
        critic.body.norm.register_forward_hook(lambda module, inputs, output: output.to(DEVICE))
        with Simulation():
            critic(episodes)

    hardware.WORKING_MEMORY[DEVICE.type] = 2.0
    # If transformers is first imported after this patch, it leaves a model's buffers unset.
    load_language_policy(model)
    torch.tensor = tensor_by_way_of_the_cpu
    torch.set_num_threads(1)
    torch.autograd.set_multithreading_enabled(False)
    split_over_two_devices()
    trained = [name for name in METHODS if train(name)]
    found = sorted(faults)
    with Simulation():
        torch.ones(2).to(DEVICE) + torch.ones(2)
    print(json.dumps({"trained": trained, "faults": found, "notices": len(faults) > len(found)}))


if __name__ == "__main__":
    main(sys.argv[1])
