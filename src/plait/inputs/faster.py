"""Faster forms of the layers on which a `transformers` model spends its time. The mathematics is the same."""

from torch import Tensor, nn
from torch.nn import functional
from transformers.activations import NewGELUActivation
from transformers.pytorch_utils import Conv1D

from plait.engine.kernels import dropout, linear


def accelerate(model: nn.Module) -> None:
    """Change the layers in place. Their parameters and names stay."""
    faster = {nn.Linear: _Linear, Conv1D: _Conv1D, nn.Dropout: _Dropout, nn.Embedding: _Embedding}
    faster[NewGELUActivation] = _TanhGELU
    for module in model.modules():
        module.__class__ = faster.get(type(module), type(module))


def keep_gradients_dense(model: nn.Module) -> None:
    for module in model.modules():
        if isinstance(module, _Embedding):
            module.__class__, module.sparse = nn.Embedding, False  # type: ignore[assignment]


class _Linear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias)


class _Conv1D(Conv1D):
    def forward(self, x: Tensor) -> Tensor:
        return linear(x, self.weight.T, self.bias)


class _Embedding(nn.Embedding):
    def forward(self, input: Tensor) -> Tensor:
        # A step touches few of a vocabulary's rows, and clearing a dense gradient takes a tenth of its time.
        self.sparse = self.training and input.is_cpu and self.num_embeddings > 4 * input.numel()
        return super().forward(input)


class _TanhGELU(NewGELUActivation):
    def forward(self, input: Tensor) -> Tensor:
        return functional.gelu(input, approximate="tanh")  # GPT-2's own takes eight passes over the values


class _Dropout(nn.Dropout):
    def forward(self, input: Tensor) -> Tensor:
        return dropout(input, self.p) if self.training else input
