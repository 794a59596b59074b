"""Training steps in PyTorch, at its best settings, on input that is already on the device."""

import time
from collections.abc import Callable

import torch
from program import Settings
from torch_model import Network
from torch_solver import make_optimizer

Timer = Callable[[float], float]


def pytorch_timer(
    config: Settings, compiled: bool, channels_last: bool, distributed: bool = False
) -> Timer:
    """The timer runs for about so many seconds, and gives samples per second."""
    device = config["run"]["device"]
    ranks = torch.distributed.get_world_size() if distributed else 1
    batch = config["solver"]["batch_size"] // ranks
    network = Network(config["model"]).to(device)
    images = torch.rand(4, batch, *config["model"]["input"], device=device)
    labels = torch.randint(network.classes, (4, batch), device=device)
    batches = list(zip(images, labels, strict=True))
    if channels_last and images.dim() == 5:
        network = network.to(memory_format=torch.channels_last)
        batches = [(x.contiguous(memory_format=torch.channels_last), y) for x, y in batches]
    optimizer = make_optimizer(network, config)
    if distributed:
        network = torch.nn.parallel.DistributedDataParallel(network, gradient_as_bucket_view=True)

    precision = config["run"]["precision"]
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = precision == "tf32"

    def eager_loss(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
        if precision != "bf16":
            return torch.nn.functional.cross_entropy(network(x), y)
        with torch.autocast(device, torch.bfloat16):
            return torch.nn.functional.cross_entropy(network(x), y)

    mode = "reduce-overhead" if device == "cuda" else None  # That is, with CUDA graphs.
    loss = torch.compile(eager_loss, dynamic=False, mode=mode) if compiled else eager_loss

    def run(steps: int) -> float:
        start = time.perf_counter()
        for step in range(steps):
            optimizer.zero_grad()
            loss(*batches[step % len(batches)]).backward()
            optimizer.step()
        if device == "cuda":
            torch.cuda.synchronize()
        return (time.perf_counter() - start) / steps

    def timer(seconds: float) -> float:
        run(5 if device == "cuda" else 1)
        steps = [max(3, int(seconds / run(1)))]
        if distributed:
            torch.distributed.broadcast_object_list(steps)
        return float(batch * ranks / run(steps[0]))

    return timer
